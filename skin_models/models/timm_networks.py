"""Networks from timm, which is slow to import and which the small models do not need."""

from typing import Any


def untrained(name: str, **settings: Any) -> Any:
    import timm

    return timm.create_model(name, num_classes=0, **settings)


def pretrained(name: str) -> Any:
    return untrained(name, pretrained=True)

"""The guide to the seven diagnoses."""

import tomllib
from functools import cache
from typing import Any

from skin_models.files import shipped_folder


@cache
def guide() -> dict[str, Any]:
    return tomllib.loads((shipped_folder("assets") / "guide.toml").read_text(encoding="utf-8"))

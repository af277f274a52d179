"""How a model, or an image transform, describes a view without drawing it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from torch import Tensor

from skin_models.imaging.framing import Map

Style = Literal[
    "picture",  # grey or RGB values in [0, 1], shown as they are
    "strength",  # values from 0 to `Panel.peak`, on a colour scale
    "angle",  # radians, on a cyclic scale
    "heat",  # a strength laid over the lesion, or over `Panel.backdrop`
    "evidence",  # the same, with its peak marked
    "cells",  # the same, with its cells left sharp
    "marks",  # RGBA values in [0, 1], drawn over the whole image
]


@dataclass(frozen=True)
class Panel:
    label: str
    values: Map
    style: Style = "picture"
    note: str = ""
    peak: float | None = None  # the top of the scale; by default the largest value
    backdrop: Map | None = None


@dataclass(frozen=True)
class Curve:
    label: str
    x: Map
    y: Map
    x_label: str
    y_label: str
    logarithmic: bool = True  # both axes
    baseline: tuple[str, Map] | None = None  # a named second line, at the same x


@dataclass(frozen=True)
class View:
    key: str
    title: str
    reading: str  # how a medical student should read it
    panels: list[Panel] = field(default_factory=list)
    scale: tuple[str, str] | None = None  # what the two ends of the colour scale mean
    bars: dict[str, float] = field(default_factory=dict)  # shares from 0 to 1
    curve: Curve | None = None
    figures: dict[str, tuple[str, str]] = field(default_factory=dict)  # a value and its meaning


def to_map(values: Tensor) -> Map:
    """An (H, W) tensor as it is, or a (C, H, W) tensor as (H, W, C)."""
    values = values.detach().float().cpu()
    return np.ascontiguousarray(values.permute(1, 2, 0) if values.ndim == 3 else values)


def activation_view(layers: dict[str, Tensor], remark: str = "") -> View:
    """What stands in for attention in a model that has none, from (1, C, H, W) maps."""
    return View(
        "activations",
        "Layer activations",
        "This model has no attention layer. These maps show how strongly each layer responds at "
        f"each place, whatever the diagnosis. {remark}".strip(),
        [Panel(name, above_floor(maps[0].abs().mean(0)), "heat") for name, maps in layers.items()],
        scale=("weakest response", "strongest"),
    )


def above_floor(values: Tensor) -> Map:
    """A map of activations, which have no natural zero, less the outliers that padding makes."""
    floor, ceiling = values.quantile(values.new_tensor([0.02, 0.995]))
    return to_map(values.clamp(floor, ceiling) - floor)

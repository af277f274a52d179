"""Results as HTML, with every picture inline. The templates escape all text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.ticker import MaxNLocator

from skin_models.data.diagnoses import full_name
from skin_models.imaging.framing import Map
from skin_models.models.views import Curve, View
from skin_models.render import card_wording, pictures, wording


@dataclass(frozen=True)
class Axis:
    """Places values from 0 to 1 along its length."""

    low: float
    high: float
    marks: Sequence[float]
    logarithmic: bool = False

    def place(self, values: Map | float) -> Any:
        along = np.log10(values) if self.logarithmic else values
        return (along - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[str, float]]:
        return [(f"{mark:g}", self.place(mark)) for mark in self.marks]


def _log_axis(low: float, high: float) -> Axis:
    powers = range(math.ceil(low), math.floor(high) + 1)
    return Axis(low, high, [10.0**power for power in powers], logarithmic=True)


def _linear_axis(values: Map) -> Axis:
    low, high = float(values.min()), float(values.max())
    marks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, max(high, low + 0.01)))
    return Axis(marks[0], marks[-1], marks)


def _plot(curve: Curve) -> dict[str, Any]:
    lines = [curve.y, curve.baseline[1]] if curve.baseline else [curve.y]
    if curve.logarithmic:
        across = _log_axis(math.log10(curve.x[0]), math.log10(curve.x[-1]))
        low, high = (math.floor(math.log10(y)) for y in (curve.y.min(), curve.y.max()))
        up = _log_axis(low, high + 1)
    else:
        across, up = _linear_axis(curve.x), _linear_axis(np.concatenate(lines))
    return {
        "x_ticks": across.ticks(),
        "y_ticks": up.ticks(),
        "lines": [list(zip(across.place(curve.x), up.place(y), strict=True)) for y in lines],
    }


def _gradient(view: View) -> str:
    colours = pictures.palette(pictures.colour_map_name(view))[::23]
    return ",".join(f"#{colour.tobytes().hex()}" for colour in colours)


_templates = Environment(
    loader=PackageLoader("skin_models.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "pictures": pictures,
    "wording": wording,
    "card_wording": card_wording,
    "plot": _plot,
    "gradient": _gradient,
}
_templates.filters |= {"full_name": full_name, "percent": wording.percent}


def markup(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)

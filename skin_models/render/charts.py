"""Laying out a chart, for a template to draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skin_models.models.views import Curve
from skin_models.training.state import Check

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    """Places values from 0 to 1 along its length."""

    low: float
    high: float
    marks: Sequence[float]
    logarithmic: bool = False

    def place(self, values: Any) -> Any:
        along = np.log10(values) if self.logarithmic else values
        return (along - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[str, float]]:
        return [(f"{mark:g}", self.place(mark)) for mark in self.marks]


def _log_axis(low: float, high: float) -> Axis:
    powers = range(math.ceil(low), math.floor(high) + 1)
    return Axis(low, high, [10.0**power for power in powers], logarithmic=True)


def _linear_axis(values: np.ndarray) -> Axis:
    from matplotlib.ticker import MaxNLocator

    low, high = float(values.min()), float(values.max())
    marks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, max(high, low + 0.01)))
    return Axis(marks[0], marks[-1], marks)


@dataclass(frozen=True)
class Chart:
    label: str
    series: Mapping[str, Points]
    x_label: str = ""  # with none, the axes mean nothing and are not drawn
    y_label: str = ""
    logarithmic: bool = False
    diagonal: bool = False  # both axes run from 0 to 1
    style: str = "lines"  # or "marked", or "points"

    def layout(self) -> dict[str, Any]:
        x, y = np.array([point for points in self.series.values() for point in points]).T
        if self.logarithmic:
            across = _log_axis(*np.log10([x.min(), x.max()]))
            up = _log_axis(*np.floor(np.log10([y.min(), 10 * y.max()])))
        else:
            across, up = (_linear_axis(np.r_[0, 1] if self.diagonal else v) for v in (x, y))
        return {
            "x_ticks": across.ticks() if self.x_label else [],
            "y_ticks": up.ticks() if self.x_label else [],
            "lines": {
                name: [(across.place(a), up.place(b)) for a, b in points]
                for name, points in self.series.items()
            },
        }


def of_curve(curve: Curve) -> Chart:
    lines = dict([(curve.label, curve.y), *filter(None, [curve.baseline])])
    series = {name: list(zip(curve.x, y, strict=True)) for name, y in lines.items()}
    return Chart(curve.label, series, curve.x_label, curve.y_label, curve.logarithmic)


def roc(curves: Mapping[str, Points]) -> Chart:
    return Chart(
        "ROC curves", curves, "false alarms (1 − specificity)", "sensitivity", diagonal=True
    )


def _along_the_run(checks: Sequence[Check], figure: str) -> Points:
    """Each stage counts its own epochs, so they are laid end to end."""
    points, earlier = [], 0.0
    for last, check in zip([None, *checks], checks, strict=False):
        earlier += last.epochs if last and last.stage != check.stage else 0
        if (value := getattr(check, figure)) is not None:
            points.append((earlier + check.epochs, value))
    return points


def losses(checks: Sequence[Check]) -> Chart:
    series = {name: _along_the_run(checks, f"{name}_loss") for name in ("train", "val")}
    return Chart("Loss", series, "epochs", "loss", style="marked")


def accuracies(runs: Mapping[str, Sequence[Check]]) -> Chart:
    series = {
        name: _along_the_run(checks, "val_balanced_accuracy") for name, checks in runs.items()
    }
    return Chart("Balanced accuracy on val", series, "epochs", "balanced accuracy", style="marked")

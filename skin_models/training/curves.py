"""ROC curves and reliability diagrams, thinned to the few points that a chart needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skin_models.imaging.framing import Map
from skin_models.training.metrics import CONFIDENCE_BINS, Indices, confidence_bins

Line = list[tuple[float, float]]
ROC_POINTS = 60


def as_line(x: NDArray[np.floating], y: NDArray[np.floating]) -> Line:
    return [(round(float(a), 3), round(float(b), 3)) for a, b in zip(x, y, strict=True)]


def roc_curves(labels: Indices, probabilities: Map, classes: Sequence[str]) -> dict[str, Line]:
    from sklearn.metrics import roc_curve

    curves = {}
    for index, name in enumerate(classes):
        if 0 < (present := labels == index).sum() < len(labels):
            alarms, found, _ = roc_curve(present, probabilities[:, index])
            # Evenly along the curve, so that its corner keeps its shape.
            kept = np.unique(np.searchsorted(alarms + found, np.linspace(0, 2, ROC_POINTS)))
            curves[name] = as_line(alarms[kept], found[kept])
    return curves


def reliability(labels: Indices, probabilities: Map) -> Line:
    """The top answer's mean probability and how often it was right, with classes counting alike."""
    confidence, shares = probabilities.max(1), 1 / np.bincount(labels)[labels]
    bins = confidence_bins(confidence)
    total, stated, right = (
        np.bincount(bins, shares * values, CONFIDENCE_BINS)
        for values in (1, confidence, probabilities.argmax(1) == labels)
    )
    filled = np.bincount(bins, minlength=CONFIDENCE_BINS) >= 10
    return as_line(stated[filled] / total[filled], right[filled] / total[filled])

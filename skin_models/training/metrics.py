"""Scores from reference diagnoses and probabilities."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import harmonic_mean

import numpy as np
from numpy.typing import NDArray

from skin_models.imaging.framing import Map
from skin_models.models.card import ClassScores, Scores

Indices = NDArray[np.intp]
RESAMPLES = 1000
FEW_LESIONS = 50
CONFIDENCE_BINS = 10


def balanced_accuracy(labels: Indices, answers: Indices, weights: Indices | None = None) -> float:
    """The mean sensitivity of the classes that are present."""
    weights = np.ones_like(labels) if weights is None else weights
    images, right = np.bincount(labels, weights), np.bincount(labels, weights * (labels == answers))
    return float(np.mean(right[images > 0] / images[images > 0]))


def calibration_error(labels: Indices, probabilities: Map, weights: Indices | None = None) -> float:
    """The mean gap between the top answer's probability and how often that answer is right.

    Every class counts equally, as the probabilities assume.
    """
    weights = np.ones_like(labels) if weights is None else weights
    shares = weights / np.bincount(labels, weights).clip(1)[labels]
    confidence = probabilities.max(1)
    excess = shares * (confidence - (probabilities.argmax(1) == labels))
    return float(np.abs(np.bincount(confidence_bins(confidence), excess)).sum() / shares.sum())


def confidence_bins(confidence: Map) -> Indices:
    return (confidence * CONFIDENCE_BINS).astype(int).clip(max=CONFIDENCE_BINS - 1)


def confusion(labels: Indices, answers: Indices, classes: int) -> list[list[int]]:
    """A row for each reference diagnosis, and a column for each answer."""
    counts = np.bincount(labels * classes + answers, minlength=classes**2)
    return counts.reshape(classes, classes).tolist()


def score(
    labels: Indices, probabilities: Map, classes: Sequence[str], lesions: Sequence[str]
) -> Scores:
    answers = probabilities.argmax(1)
    balanced = partial(balanced_accuracy, labels, answers)
    return Scores(
        images=len(labels),
        balanced_accuracy=balanced(),
        balanced_accuracy_interval=share_interval(balanced, lesions, labels),
        accuracy=float(np.mean(labels == answers)),
        classes={
            name: _class_scores(labels == index, answers == index, probabilities[:, index])
            for index, name in enumerate(classes)
        },
        confusion=confusion(labels, answers, len(classes)),
        calibration_error=calibration_error(labels, probabilities),
        calibration_error_interval=lesion_interval(
            partial(calibration_error, labels, probabilities), lesions
        ),
    )


def _class_scores(
    present: NDArray[np.bool_], chosen: NDArray[np.bool_], probabilities: Map
) -> ClassScores:
    def ratio(part: np.integer, whole: np.integer) -> float | None:
        return float(part / whole) if whole else None

    found = (present & chosen).sum()
    both_kinds = present.any() and not present.all()
    return ClassScores(
        images=int(present.sum()),
        sensitivity=ratio(found, present.sum()),
        specificity=ratio((~present & ~chosen).sum(), (~present).sum()),
        precision=ratio(found, chosen.sum()),
        f1=ratio(2 * found, present.sum() + chosen.sum()),
        auc=_auc(present, probabilities) if both_kinds else None,
    )


def _auc(present: NDArray[np.bool_], shares: Map, weights: Indices | None = None) -> float:
    from sklearn.metrics import roc_auc_score  # Slow to import, and the page starts without it.

    return float(roc_auc_score(present, shares, sample_weight=weights))


def auc_with_interval(
    present: NDArray[np.bool_], shares: Map, lesions: Sequence[str]
) -> tuple[float, tuple[float, float]]:
    def auc(weights: Indices) -> float:
        both_kinds = weights[present].any() and weights[~present].any()
        return _auc(present, shares, weights) if both_kinds else np.nan

    return auc(np.ones(len(present), np.intp)), share_interval(auc, lesions, present.astype(int))


def share_interval(
    measure: Callable[[Indices], float], lesions: Sequence[str], classes: Indices
) -> tuple[float, float]:
    """For a mean of each class's share of right answers. An image of class -1 plays no part.

    Resampling few lesions is too sure (7 of 7 gives 100% to 100%), so then the interval is
    widened to Clopper and Pearson's.
    """
    low, high = lesion_interval(measure, lesions)
    sizes = [len(set(np.asarray(lesions)[classes == one])) for one in set(classes) - {-1}]
    trials = len(sizes) * harmonic_mean(sizes)
    if trials >= FEW_LESIONS:
        return low, high
    from scipy.special import betaincinv  # Slow to import, and the page starts without it.

    right = trials * measure(np.ones_like(classes))
    ends = betaincinv([right, right + 1], [trials - right + 1, trials - right], [0.025, 0.975])
    least, most = np.where(np.isnan(ends), [0, 1], ends).tolist()
    return min(low, least), max(high, most)


def lesion_interval(
    measure: Callable[[Indices], float], lesions: Sequence[str]
) -> tuple[float, float]:
    """Whole lesions are resampled, because images of one lesion are not independent."""
    names, lesion_of = np.unique(lesions, return_inverse=True)
    random = np.random.default_rng(0)
    draws = (random.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    resampled = [measure(np.bincount(drawn, minlength=len(names))[lesion_of]) for drawn in draws]
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)

"""Fitting the differential's and the malignancy alert's thresholds on val, and scoring them."""

from collections.abc import Sequence

import numpy as np

from skin_models.analysis.answer import COVERAGE, SENSITIVITY, in_differential, malignant_share
from skin_models.data.diagnoses import malignant_among
from skin_models.imaging.framing import Map
from skin_models.models.card import Calibration, DifferentialScores, MalignancyScores
from skin_models.training.metrics import Indices

LEAST_FOR_THE_ALERT = 20  # malignant val images; with fewer, one miss is already over 5%


def calibrate(labels: Indices, probabilities: Map, classes: Sequence[str]) -> Calibration | None:
    """Conformal prediction within each class. None if a class has too few images for it."""
    least = {}
    for index, name in enumerate(classes):
        own = np.sort(probabilities[labels == index, index])
        # A new image is as likely to fall in any of the n + 1 gaps between val's.
        gaps_to_spare = (len(own) + 1) * (100 - COVERAGE) // 100
        if not gaps_to_spare:
            return None
        least[name] = float(own[gaps_to_spare - 1])
    return Calibration(differential=least, malignancy=_threshold(labels, probabilities, classes))


def _threshold(labels: Indices, probabilities: Map, classes: Sequence[str]) -> float | None:
    malignant, names = malignant_among(classes), np.array(classes)[labels]
    group = np.isin(names, malignant)
    if group.sum() < LEAST_FOR_THE_ALERT or group.all():
        return None
    shares = malignant_share(probabilities, classes)
    return min(
        float(np.sort(shares[chosen])[chosen.sum() * (100 - SENSITIVITY) // 100])
        for chosen in (group, names == "MEL")
        if chosen.any()
    )


def score_differential(
    calibration: Calibration, labels: Indices, probabilities: Map, classes: Sequence[str]
) -> DifferentialScores:
    listed = in_differential(probabilities, calibration)
    return DifferentialScores(
        coverage={
            classes[index]: float(listed[labels == index, index].mean())
            for index in np.unique(labels).tolist()
        },
        mean_size=float(listed.sum(1).mean()),
    )


def score_malignancy(
    calibration: Calibration, labels: Indices, probabilities: Map, classes: Sequence[str]
) -> MalignancyScores | None:
    if calibration.malignancy is None:
        return None
    raised = malignant_share(probabilities, classes) >= calibration.malignancy
    malignant, names = malignant_among(classes), np.array(classes)[labels]
    benign = ~np.isin(names, malignant)
    return MalignancyScores(
        missed={name: int(np.sum((names == name) & ~raised)) for name in malignant},
        false_alarms=float(raised[benign].mean()) if benign.any() else None,
    )

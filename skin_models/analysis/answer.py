"""A model's probabilities for one image, with what a clinician needs to weigh them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skin_models.analysis.case_mix import EQUAL, CaseMix, prevalences
from skin_models.data.diagnoses import malignant_among
from skin_models.imaging.framing import Map
from skin_models.models.card import Calibration, Card

COVERAGE = 90  # percent of each class whose differential should hold it
SENSITIVITY = 95  # percent of val's melanomas, and of its malignant images, that raise the alert


def in_differential(probabilities: Map, calibration: Calibration) -> NDArray[np.bool_]:
    """Which classes are listed, along the last axis. The most probable one always is."""
    least = np.array(list(calibration.differential.values()), np.float32)
    return (probabilities >= least) | (probabilities == probabilities.max(-1, keepdims=True))


def malignant_share(probabilities: Map, classes: Sequence[str]) -> Map:
    return probabilities[..., np.isin(classes, malignant_among(classes))].sum(-1)


@dataclass(frozen=True)
class Malignancy:
    """The summed probability of the malignant and premalignant classes."""

    probability: float
    threshold: float

    @property
    def raised(self) -> bool:
        return self.probability >= self.threshold


class Answer:
    """The case mix changes the probabilities, but not the differential or the malignancy alert:
    their thresholds are set within the true classes, so they hold under any mix."""

    def __init__(
        self, card: Card, evenly: Map, case_mix: CaseMix = EQUAL, notices: Sequence[str] = ()
    ) -> None:
        self.card, self._notices = card, list(notices)
        self.evenly = evenly  # the probabilities if all classes were equally common
        self._assume(case_mix)

    def _assume(self, case_mix: CaseMix) -> None:
        weighted = self.evenly.astype(float).clip(1e-30) * prevalences(case_mix, self.card.classes)
        self.case_mix = case_mix
        self.probabilities: dict[str, float] = dict(
            zip(self.card.classes, (weighted / weighted.sum()).tolist(), strict=True)
        )

    def under(self, case_mix: CaseMix) -> Self:
        """The same answer under another case mix, without running the model again."""
        other = copy.copy(self)
        other._assume(case_mix)
        return other

    @property
    def notices(self) -> list[str]:
        return self._notices

    def __repr__(self) -> str:
        share = self.probabilities[self.top]
        return f"<{type(self).__name__} by {self.card.model}: {self.top} {share:.2f}>"

    @property
    def ranking(self) -> list[str]:
        """The classes, from the most probable down."""
        return sorted(self.probabilities, key=lambda label: -self.probabilities[label])

    @property
    def top(self) -> str:
        return self.ranking[0]

    @property
    def differential(self) -> list[str] | None:
        """The diagnoses to keep in mind, in the order of `ranking`. None if uncalibrated."""
        if not self.card.calibration:
            return None
        listed = in_differential(self.evenly, self.card.calibration)
        return [label for label in self.ranking if listed[self.card.classes.index(label)]]

    @property
    def malignancy(self) -> Malignancy | None:
        calibration = self.card.calibration
        if not calibration or calibration.malignancy is None:
            return None
        share = malignant_share(self.evenly, self.card.classes)
        return Malignancy(float(share), calibration.malignancy)

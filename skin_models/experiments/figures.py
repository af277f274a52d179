"""From answers to figures with intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.stats import f_oneway

from skin_models.experiments.results import Anova, Figure, Row
from skin_models.training.metrics import Indices, balanced_accuracy, lesion_interval, share_interval

ANOVA_PARTS = 10


@dataclass(frozen=True)
class Answers:
    classes: Sequence[str]
    labels: Indices
    answers: Indices
    lesions: list[str]

    def figure(self, measure: Callable[[Indices], float], classes: Indices | None = None) -> Figure:
        """`measure` takes how many times each image counts. A share has `classes`."""
        interval = (
            lesion_interval(measure, self.lesions)
            if classes is None
            else share_interval(measure, self.lesions, classes)
        )
        values = measure(np.ones_like(self.labels)), *interval
        return Figure(*(round(value, 4) for value in values))

    def share_right(self, among: NDArray[np.bool_]) -> Figure:
        right = among & (self.labels == self.answers)
        return self.figure(
            lambda counts: (
                counts[right].sum() / total if (total := counts[among].sum()) else np.nan
            ),
            np.where(among, 0, -1),
        )

    def balanced_accuracy(self, counts: Indices) -> float:
        return balanced_accuracy(self.labels, self.answers, counts)

    def melanomas(self) -> NDArray[np.bool_]:
        return np.array(self.classes)[self.labels] == "MEL"

    def row(self, group: str, name: str, seconds: float, against: "Answers | None") -> Row:
        row = Row(
            group=group,
            name=name,
            images=len(self.labels),
            accuracy=self.share_right(np.ones(len(self.labels), bool)),
            balanced_accuracy=self.figure(self.balanced_accuracy, self.labels),
            melanoma_sensitivity=self.share_right(some)
            if (some := self.melanomas()).any()
            else None,
            g_measure=self.figure(partial(g_measure, self.labels, self.answers), self.labels),
            seconds=round(seconds, 1),
        )
        # Paired, which is far sharper than two overlapping intervals, but needs the same images.
        if against and against.lesions == self.lesions:
            row.difference = self.figure(
                lambda counts: self.balanced_accuracy(counts) - against.balanced_accuracy(counts)
            )
        return row


def g_measure(labels: Indices, answers: Indices, counts: Indices) -> float:
    """The geometric mean of precision and recall, each averaged over the classes present."""
    size = max(labels.max(), answers.max()) + 1
    right = np.bincount(labels, counts * (labels == answers), size)
    precision = right / np.bincount(answers, counts, size).clip(1)
    present = np.bincount(labels, counts, size) > 0
    return float(np.sqrt(precision[present].mean() * balanced_accuracy(labels, answers, counts)))


def analysis_of_variance(runs: Sequence[Answers]) -> Anova | None:
    """One way, over each run's balanced accuracy in ten parts of the test lesions."""
    parts = np.unique(runs[0].lesions, return_inverse=True)[1] % ANOVA_PARTS
    scores = [[run.balanced_accuracy((parts == n).astype(int)) for n in set(parts)] for run in runs]
    if len(runs) < 2 or not np.var(scores, axis=1).any():
        return None
    f, p = f_oneway(*scores)
    return Anova(parts=len(scores[0]), f=round(f, 2), p=float(f"{p:.2g}"))

"""A model's answers on labelled cases."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from skin_models.analysis.prediction import embed_files, predict_files
from skin_models.data.datasets import Dataset
from skin_models.data.diagnoses import matched
from skin_models.data.overlap import in_shipped_training
from skin_models.data.splits import Case
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import DatasetError, ImageError
from skin_models.imaging.framing import Map
from skin_models.models.base import SkinModel
from skin_models.models.card import Calibration, Scores
from skin_models.models.weights import ModelSource, locate, read_card
from skin_models.training.calibration import score_differential, score_malignancy
from skin_models.training.distillation import builds_on_shipped
from skin_models.training.metrics import Indices, balanced_accuracy, score
from skin_models.training.progress import Watcher
from skin_models.training.seen import digests_of, read_seen


@dataclass(frozen=True)
class Evaluation:
    classes: tuple[str, ...]
    cases: list[Case]
    labels: Indices
    probabilities: Map

    def only(self, split: str) -> "Evaluation":
        kept = [index for index, case in enumerate(self.cases) if case.split == split]
        cases = [self.cases[index] for index in kept]
        return Evaluation(self.classes, cases, self.labels[kept], self.probabilities[kept])

    def balanced_accuracy(self) -> float:
        return balanced_accuracy(self.labels, self.probabilities.argmax(1))

    def scores(self, calibration: Calibration | None = None) -> Scores:
        answers = self.labels, self.probabilities, self.classes
        scores = score(*answers, [case.lesion for case in self.cases])
        if calibration:
            scores.differential = score_differential(calibration, *answers)
            scores.malignancy = score_malignancy(calibration, *answers)
        return scores


def trained_on(model: ModelSource, dataset: Dataset, cases: Sequence[Case]) -> int:
    """How many of a dataset's cases these weights are known to have seen in training."""
    card = read_card(model)
    if seen := read_seen(locate(model)):
        own = [digest in seen for digest in digests_of(cases)]
    else:
        same_data = card.data.fingerprint == dataset.fingerprint()
        own = [same_data and case.split == "train" for case in cases]
    as_shipped = (
        builds_on_shipped(card.training.recipe, card.classes)
        or card.data.fingerprint == read_card(DEFAULT_MODEL).data.fingerprint
    )
    return sum(
        is_own or (as_shipped and in_shipped_training(case.path))
        for case, is_own in zip(cases, own, strict=True)
    )


def evaluate(
    model: SkinModel, cases: Sequence[Case], watcher: Watcher, without: str | None = None
) -> Evaluation:
    """Cases that are unreadable, or of a class that the model lacks, are reported and left out."""
    task = f"scoring without {without}" if without else "scoring"
    return _answers(model, cases, watcher, task, partial(predict_files, model, without=without))


def describe_cases(
    model: SkinModel, cases: Sequence[Case], watcher: Watcher
) -> tuple[Evaluation, Map]:
    """An evaluation, and the embedding of each case in it."""
    task = f"scoring {model.about.title}"
    both = _answers(model, cases, watcher, task, partial(embed_files, model))
    probabilities, embeddings = np.split(both.probabilities, [len(model.classes)], axis=1)
    return replace(both, probabilities=probabilities), embeddings


def _answers(
    model: SkinModel,
    cases: Sequence[Case],
    watcher: Watcher,
    task: str,
    ask: Callable[[list[Path]], Iterator[Map | ImageError]],
) -> Evaluation:
    class_of = matched({case.label for case in cases}, model.classes)
    known = [case for case in cases if case.label in class_of]
    strangers = Counter(case.label for case in cases if case.label not in class_of)
    if strangers and not known:
        raise DatasetError(
            f"The dataset's classes ({', '.join(strangers)}) are not among the model's "
            f"({', '.join(model.classes)})."
        )
    for label, count in strangers.items():
        watcher.told(f"{count} images are left out: the model has no class {label}.")
    answered, rows = [], []
    answers = ask([case.path for case in known])
    for done, (case, answer) in enumerate(zip(known, answers, strict=True), 1):
        if isinstance(answer, ImageError):
            watcher.told(str(answer))
        else:
            answered.append(case)
            rows.append(answer)
        watcher.advanced(task, done / len(known))
    if not answered:
        raise DatasetError("There is no readable image in this split to evaluate on.")
    labels = np.array([model.classes.index(class_of[case.label]) for case in answered])
    return Evaluation(model.classes, answered, labels, np.stack(rows))

"""How well a model finds melanoma among images from clinics that it did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skin_models.analysis.prediction import predict_files
from skin_models.data import ham10000
from skin_models.data.datasets import Dataset, open_dataset, with_archive_id
from skin_models.data.isic_archive import MAY_BE_MELANOMA
from skin_models.data.splits import Case, link_lesions
from skin_models.errors import DatasetError, ImageError
from skin_models.models.base import SkinModel
from skin_models.models.card import MelanomaScore
from skin_models.training.metrics import auc_with_interval
from skin_models.training.progress import Watcher


@dataclass(frozen=True)
class Outside:
    name: str
    cases: list[Case]


def open_outside(folder: Path, main: Dataset, watcher: Watcher) -> Outside:
    """A dataset's cases, less any whose lesion is in the main dataset or in HAM10000."""
    if "MEL" not in main.classes:
        raise DatasetError(
            f"An outside check measures melanoma, and {main.name} has no such class."
        )
    opened = open_dataset(folder)
    for problem in opened.problems:
        watcher.told(str(problem))
    linked = link_lesions([with_archive_id(case) for case in (*main.cases, *opened.cases)])
    at_home = {case.lesion for case in linked[: len(main.cases)]}
    cases = [
        replace(case, split="test")
        for case in linked[len(main.cases) :]
        if case.lesion not in at_home and not ham10000.shipped_split(case.path)
    ]
    if shared := len(opened.cases) - len(cases):
        watcher.told(f"{shared} images of {opened.name} are left out: they are not from outside.")
    if not can_measure_melanoma(cases):
        raise DatasetError(f"{opened.name} needs both melanomas and other lesions from outside.")
    return Outside(opened.name, cases)


def _settled(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.label.casefold() not in MAY_BE_MELANOMA]


def can_measure_melanoma(cases: Sequence[Case]) -> bool:
    return len({case.label == "MEL" for case in _settled(cases)}) == 2


def melanoma_score(
    model: SkinModel, name: str, cases: Sequence[Case], watcher: Watcher
) -> MelanomaScore:
    """Melanoma against every other diagnosis, whether or not the model has a class for it."""
    cases, answered, shares = _settled(cases), [], []
    answers = predict_files(model, [case.path for case in cases])
    for done, (case, answer) in enumerate(zip(cases, answers, strict=True), 1):
        if isinstance(answer, ImageError):
            watcher.told(str(answer))
        else:
            answered.append(case)
            shares.append(answer[model.classes.index("MEL")])
        watcher.advanced(f"scoring {name}", done / len(cases))
    if not can_measure_melanoma(answered):
        raise DatasetError(f"{name} needs readable images of both melanomas and other lesions.")
    present = np.array([case.label == "MEL" for case in answered])
    auc, interval = auc_with_interval(present, np.array(shares), [c.lesion for c in answered])
    return MelanomaScore(
        name=name, images=len(answered), melanomas=int(present.sum()), auc=auc, interval=interval
    )

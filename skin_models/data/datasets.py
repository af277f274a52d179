"""A folder or a zip of labelled images as a Dataset, split so that no lesion is on two sides."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skin_models.data import ham10000
from skin_models.data.archives import as_folder
from skin_models.data.diagnoses import class_names, in_order
from skin_models.data.folders import innermost
from skin_models.data.given_split import with_given_split
from skin_models.data.grouping import split_by_ids, without_lesion_numbers
from skin_models.data.labelling import LabelledFolder
from skin_models.data.splits import (
    Case,
    Problem,
    copies_among,
    drop_leaks,
    link_lesions,
)
from skin_models.data.tables import Columns
from skin_models.errors import DatasetError


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: Path
    cases: tuple[Case, ...]
    label_origin: str
    split_origin: str
    problems: tuple[Problem, ...] = ()

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return in_order(case.label for case in self.cases)

    @property
    def has_lesion_ids(self) -> bool:
        return any(case.id_kinds for case in self.cases)

    def split(self, name: str) -> list[Case]:
        return [case for case in self.cases if name in (case.split, "all")]

    def fingerprint(self) -> str:
        """Changes when any image's name, label or split does."""
        lines = sorted(ascii((case.path.name, case.label, case.split)) for case in self.cases)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def open_dataset(source: Path, extra: Sequence[Path] = (), named: Columns | None = None) -> Dataset:
    """Read a dataset, with any training-only `extra` ones. What is left out is in `problems`."""
    problems: list[Problem] = []
    found = LabelledFolder(innermost(as_folder(source)), named or Columns(), problems)
    cases, label_origin = found.cases()
    cases, origin = with_given_split(found, cases)
    if not cases:
        raise DatasetError(f"{source.name} has no usable image: {problems[0]}")
    cases = _unify_labels(cases)
    if not origin and (placed := ham10000.with_shipped_split(cases)):
        cases, origin = placed, "the shipped weights' split of HAM10000"
    cases = split_by_ids(without_lesion_numbers(cases), found.tables, found.named.group)
    if extra:
        cases = _add_training_cases(cases, extra, problems)
    cases, leaks = drop_leaks(cases)
    return Dataset(
        " + ".join(path.resolve().name for path in (source, *extra)),
        found.folder,
        tuple(cases),
        label_origin,
        origin or "an 80/10/10 draw",
        (*problems, *leaks, *copies_among(cases)),
    )


def _unify_labels(cases: list[Case]) -> list[Case]:
    classes = class_names(case.label for case in cases)
    return [replace(case, label=classes[case.label]) for case in cases]


def with_archive_id(case: Case) -> Case:
    """The ISIC collections overlap, and re-encode the images that they share."""
    stem = case.path.stem
    return replace(case, ids=case.ids | {stem[:12]}) if stem.startswith("ISIC_") else case


def _add_training_cases(
    cases: list[Case], extra: Sequence[Path], problems: list[Problem]
) -> list[Case]:
    classes = {case.label for case in cases}
    folders = (LabelledFolder(innermost(as_folder(path)), Columns(), problems) for path in extra)
    added = [replace(case, split="train") for found in folders for case in found.cases()[0]]
    kept = []
    for case in _unify_labels(cases + added):
        if case.label in classes:
            kept.append(with_archive_id(case))
        else:
            fault = f"is left out: the main dataset has no {case.label}."
            problems.append(Problem(case.path.name, fault))
    return link_lesions(kept)

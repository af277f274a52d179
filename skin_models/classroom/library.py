"""A labelled dataset as cases to teach with."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skin_models.data.datasets import Dataset, open_dataset
from skin_models.data.diagnoses import malignant_among
from skin_models.data.overlap import in_shipped_training
from skin_models.data.splits import Case
from skin_models.errors import DatasetError

MOST_SHOWCASED = 7


@dataclass(frozen=True)
class Library:
    dataset: Dataset
    source: Path  # a folder, or a zip whose unpacked folder differs at each start

    @classmethod
    def open(cls, source: Path) -> "Library":
        return cls(open_dataset(source.resolve()), source.resolve())

    @cached_property
    def cases(self) -> dict[str, Case]:
        """By ids that tell nothing of a file's name or folder, and in their order, which is as good
        as shuffled."""
        return dict(sorted((self._id(case), case) for case in self.dataset.cases))

    def _id(self, case: Case) -> str:
        place = "/".join(case.path.parts[len(self.dataset.folder.parts) :])
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]

    @cached_property
    def untrained(self) -> dict[str, Case]:
        """The cases whose lesions the shipped models did not train on."""
        cases = self.cases.values()
        seen = {case.lesion for case in cases if in_shipped_training(case.path)}
        return {key: case for key, case in self.cases.items() if case.lesion not in seen}

    @property
    def classes(self) -> tuple[str, ...]:
        return self.dataset.classes

    @cached_property
    def sites(self) -> list[str]:
        return sorted({case.facts.site for case in self.cases.values()} - {""})

    @cached_property
    def by_stem(self) -> dict[str, str]:
        return {case.path.stem: key for key, case in self.cases.items()}

    @cached_property
    def showcase(self) -> dict[str, Case]:
        """The Analyse tab's examples."""
        labels = self.classes[:MOST_SHOWCASED]
        each = MOST_SHOWCASED // len(labels)
        return {key: self.cases[key] for label in labels for key in self.examples(label, each)}

    @cached_property
    def for_the_quiz(self) -> dict[str, Case]:
        """Less the showcase, whose diagnoses are in the page."""
        shown = {case.lesion for case in self.showcase.values()}
        hidden = {key: case for key, case in self.untrained.items() if case.lesion not in shown}
        return hidden or self.untrained

    def case(self, key: str) -> Case:
        if key not in self.cases:
            raise DatasetError("That case is not in the library.")
        return self.cases[key]

    def examples(self, label: str, count: int) -> list[str]:
        """Of different lesions, and those that the models did not train on first."""
        lesions: dict[str, str] = {}
        for key, case in (*self.untrained.items(), *self.cases.items()):
            if len(lesions) == count:
                break
            if case.label == label:
                lesions.setdefault(case.lesion, key)
        return list(lesions.values())


def names_it(answer: str, label: str) -> bool:
    """Whether a shipped model's answer is right for a case, whose classes may be other ones."""
    if label.casefold() in ("benign", "malignant"):
        return bool(malignant_among([answer])) == (label.casefold() == "malignant")
    return answer == {"AK": "AKIEC"}.get(label, label)

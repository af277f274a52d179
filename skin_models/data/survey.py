"""What a person should know about a dataset before training on it."""

from collections import Counter
from collections.abc import Iterable

from skin_models.data.datasets import Dataset
from skin_models.data.overlap import in_shipped_training
from skin_models.data.splits import SPLITS, Problem

HEADINGS = (*SPLITS, "images", "lesions")
NO_IDS = (
    "There are no lesion or patient ids, so each image counts as its own lesion. If a lesion has "
    "several images, the scores will be too high."
)


def class_counts(dataset: Dataset) -> tuple[dict[str, list[int]], list[int]]:
    """Each class's numbers under `HEADINGS`, and their totals."""
    images = Counter((case.label, case.split) for case in dataset.cases)
    lesions = Counter(label for label, _ in {(case.label, case.lesion) for case in dataset.cases})
    counts = {label: [images[label, split] for split in SPLITS] for label in dataset.classes}
    counts = {label: [*row, sum(row), lesions[label]] for label, row in counts.items()}
    return counts, [sum(column) for column in zip(*counts.values(), strict=True)]


def origins(dataset: Dataset) -> str:
    kinds = sorted({kind for case in dataset.cases for kind in case.id_kinds})
    together = f" Images stay together by {' and '.join(kinds)}." if kinds else ""
    return f"Diagnoses from {dataset.label_origin}; split by {dataset.split_origin}.{together}"


def warnings(dataset: Dataset) -> list[str]:
    found = [] if dataset.has_lesion_ids else [NO_IDS]
    if not found and (bare := sum(not case.id_kinds for case in dataset.cases)):
        found.append(
            f"{bare:,} of the {len(dataset.cases):,} images have no lesion or patient id, so each "
            "counts as its own lesion. If such a lesion has several images, the scores will be "
            "too high."
        )
    for split in ("val", "test"):
        cases = dataset.split(split)
        if seen := sum(in_shipped_training(case.path) for case in cases):
            found.append(
                f"The shipped weights trained on {seen:,} of these {len(cases):,} {split} images. "
                "A run that starts or learns from them, as quick does, will score too high."
            )
    return found


def by_fault(problems: Iterable[Problem]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for image, fault in problems:
        grouped.setdefault(fault, []).append(image)
    return grouped

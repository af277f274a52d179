"""A folder of labelled images as a Dataset: by a label table, or by a folder per class."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skin_models.data import ham10000, tables
from skin_models.data.diagnoses import class_names, in_order
from skin_models.data.folders import images_in, visible_files
from skin_models.data.splits import SPLITS, Case, complete_split, drop_leaks, link_lesions
from skin_models.errors import DatasetError

SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}


@dataclass(frozen=True)
class Dataset:
    name: str
    cases: tuple[Case, ...]
    split_origin: str
    problems: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        return in_order(case.label for case in self.cases)

    @property
    def has_lesion_ids(self) -> bool:
        return any(case.ids for case in self.cases)

    def split(self, name: str) -> list[Case]:
        return [case for case in self.cases if name in (case.split, "all")]

    def fingerprint(self) -> str:
        """Changes when any image's name, label or split does."""
        lines = sorted(ascii((case.path.name, case.label, case.split)) for case in self.cases)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def open_dataset(folder: Path, extra: Sequence[Path] = ()) -> Dataset:
    """Read a dataset, with any training-only `extra` ones. What is left out is in `problems`."""
    problems: list[str] = []
    cases = _labelled_cases(folder, problems)
    origin = "its train, val and test folders" if any(case.split for case in cases) else ""
    if split_file := next(folder.glob("[sS][pP][lL][iI][tT].[cC][sS][vV]"), None):
        cases, origin = _apply_split_file(cases, split_file, problems), "its split.csv"
    if not cases:
        raise DatasetError(f"{folder} has no usable image: {problems[0]}")
    cases = _unify_labels(cases)
    if not origin and (placed := ham10000.with_shipped_split(cases)):
        cases, origin = placed, "the shipped weights' split of HAM10000"
    cases = complete_split(link_lesions(cases))
    if extra:
        cases = _add_training_cases(cases, extra, problems)
    cases, leaks = drop_leaks(cases)
    name = " + ".join(path.resolve().name for path in (folder, *extra))
    return Dataset(name, tuple(cases), origin or "an 80/10/10 draw", (*problems, *leaks))


def _unify_labels(cases: list[Case]) -> list[Case]:
    classes = class_names(case.label for case in cases)
    return [replace(case, label=classes[case.label]) for case in cases]


def with_archive_id(case: Case) -> Case:
    """The ISIC collections overlap, and re-encode the images that they share."""
    stem = case.path.stem
    return replace(case, ids=case.ids | {stem[:12]}) if stem.startswith("ISIC_") else case


def _add_training_cases(
    cases: list[Case], extra: Sequence[Path], problems: list[str]
) -> list[Case]:
    classes = {case.label for case in cases}
    added = [
        replace(case, split="train") for path in extra for case in _labelled_cases(path, problems)
    ]
    kept = []
    for case in _unify_labels(cases + added):
        if case.label in classes:
            kept.append(with_archive_id(case))
        else:
            problems.append(f"{case.path.name} is left out: the main dataset has no {case.label}.")
    return link_lesions(kept)


def _labelled_cases(folder: Path, problems: list[str]) -> list[Case]:
    if not folder.is_dir():
        raise DatasetError(f"{folder} is not a folder.")
    files = visible_files(folder)
    images = images_in(folder, files)
    problems += (f"{path.name} is a link to nothing." for path in images if not path.exists())
    images = [path for path in images if path.exists()]
    if rows := tables.read_labels(files):
        return _cases_from_rows(folder, images, rows, problems)
    strays: list[str] = []
    cases = _cases_from_folders(folder, images, strays)
    if len({case.label for case in cases}) < 2:
        # Only now, because people sort a download into classes of their own and leave its table.
        if rows := tables.read_labels(files, archive=True):
            return _cases_from_rows(folder, images, rows, problems)
        raise DatasetError(
            f"{folder} has no labels: it needs a folder per class, or a CSV whose first row names "
            f"an image column ({', '.join(tables.IMAGE_COLUMNS)}) and a diagnosis column "
            f"({', '.join(tables.LABEL_COLUMNS)})."
        )
    problems += strays
    return cases


def _split_and_folders(folder: Path, image: Path) -> tuple[str, tuple[str, ...]]:
    folders = image.relative_to(folder).parts[:-1]
    split = SPLIT_NAMES.get(folders[0].lower(), "") if folders else ""
    return split, folders[1:] if split else folders


def _cases_from_folders(folder: Path, images: list[Path], problems: list[str]) -> list[Case]:
    cases = []
    for image in images:
        split, folders = _split_and_folders(folder, image)
        if folders:
            cases.append(Case(image, folders[0], split))
        else:
            problems.append(f"{image.name} is left out: it is in no class's folder.")
    return cases


def _cases_from_rows(
    folder: Path, images: list[Path], rows: list[tables.Row], problems: list[str]
) -> list[Case]:
    rows_for = _by_image(rows)
    paths_for = defaultdict(list)
    for image in images:
        paths_for[tables.image_key(image.name)].append(image)
    problems += (
        f"{found[0].image} is in the table, but has no file."
        for key, found in rows_for.items()
        if key not in paths_for
    )
    cases = []
    for key, (image, *namesakes) in paths_for.items():
        found = rows_for.get(key, [])
        labels = set(class_names(row.value for row in found if row.value).values())
        if any(other.read_bytes() != image.read_bytes() for other in namesakes):
            problems.append(f"{image.name} is left out: different files have this name.")
        elif len(labels) != 1:
            fault = "conflicting diagnoses" if labels else "no diagnosis"
            problems.append(f"{image.name} is left out: the table gives it {fault}.")
        else:
            ids = frozenset().union(*(row.groups for row in found))
            cases.append(Case(image, labels.pop(), _split_and_folders(folder, image)[0], ids))
    return cases


def _apply_split_file(cases: list[Case], path: Path, problems: list[str]) -> list[Case]:
    rows = tables.read_rows(path, ("split",))
    if rows is None:
        raise DatasetError(f"{path.name} needs the columns image_id and split.")
    if odd := next((row for row in rows if row.value.lower() not in SPLIT_NAMES), None):
        raise DatasetError(
            f"{path.name} gives {odd.image} the split “{odd.value}”: use train, val or test."
        )
    rows_for = _by_image(rows)
    placed = []
    for case in cases:
        found = rows_for.get(tables.image_key(case.path.name), [])
        splits = {SPLIT_NAMES[row.value.lower()] for row in found}
        if len(splits) == 1:
            placed.append(replace(case, split=splits.pop(), ids=case.ids | found[0].groups))
        else:
            fault = "puts it on two sides" if splits else "does not list it"
            problems.append(f"{case.path.name} is left out: {path.name} {fault}.")
    return placed


def _by_image(rows: list[tables.Row]) -> dict[str, list[tables.Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[tables.image_key(row.image)].append(row)
    return grouped

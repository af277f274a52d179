"""Which columns of a table hold the diagnosis, in each of the forms that people have."""

from collections.abc import Callable
from dataclasses import dataclass

from skin_models.data import isic_archive
from skin_models.data.diagnoses import is_diagnosis
from skin_models.data.sheets import as_number
from skin_models.data.tables import (
    FACT_COLUMNS,
    GROUP_COLUMNS,
    IMAGE_COLUMNS,
    Columns,
    Row,
    Table,
    heading,
    known,
)
from skin_models.errors import DatasetError

LABEL_COLUMNS = ("dx", "diagnosis", "label", "class")
_TRANSLATIONS = ("diagnose", "diagnostic", "diagnostico", "diagnosi", "klasse", "classe", "clase")
_OTHER_COLUMNS = {
    *IMAGE_COLUMNS,
    *GROUP_COLUMNS,
    *(name for names in FACT_COLUMNS.values() for name in names),
    *("split", "scoreweight", "validationweight"),
}
MOSTLY = 0.8  # of its rows make a table one-hot, so that a total or a stray cell does not hide it
MOST_CLASSES = 200


@dataclass(frozen=True)
class Labelling:
    table: Table
    source: str  # in words
    read: Callable[[Row], list[str]]  # a row's diagnoses: none, one, or several in conflict
    one_hot: bool = False


def by_column(table: Table, column: str) -> Labelling:
    source = f"the column {table.listing([column])} of {table.name}"
    return Labelling(table, source, lambda row: [row[column]] if known(row[column]) else [])


def recognise(table: Table, named: Columns) -> Labelling | None:
    """A table's diagnoses, if a person or its own headings say where they are."""
    columns = set(table.titles)
    if named.label:
        return by_column(table, heading(named.label)) if heading(named.label) in columns else None
    if {"target", "benignmalignant"} <= columns:
        return by_column(table, "benignmalignant")  # ISIC 2020 knows few images' diagnoses.
    for names in (LABEL_COLUMNS, _TRANSLATIONS):
        found = [name for name in table.titles if name.rstrip("0123456789") in names]
        if len(found := [name for name in found if name not in _ARCHIVE_COLUMNS]) > 1:
            raise ambiguous(table, found)
        if found:
            return by_column(table, found[0])
    if {"melanoma", "seborrheickeratosis"} == set(flags := _spare_columns(table, named)):
        return _by_flags(table, {"melanoma": "MEL", "seborrheickeratosis": "BKL"}, ["NV"])
    if len(flags := [name for name in flags if _is_flag(table, name)]) > 1:
        labelling = _by_flags(table, {name: table.titles[name] for name in flags}, [])
        if sum(len(labelling.read(row)) == 1 for row in table.rows) > MOSTLY * len(table.rows):
            return labelling
    return None


_ARCHIVE_COLUMNS = {f"diagnosis{level}" for level in range(1, 6)}


def from_archive(table: Table) -> Labelling | None:
    if isic_archive.LEVELS[0] not in table.titles:
        return None
    source = f"the ISIC Archive's diagnoses in {table.name}"
    return Labelling(table, source, lambda row: [*filter(None, [isic_archive.diagnosis(row)])])


def candidates(table: Table, named: Columns) -> list[str]:
    """The columns that could be diagnoses under a heading of the person's own."""
    if {"top", "status"} <= set(table.titles):
        return []  # These are a model's answers, which `predict` wrote.
    most = min(MOST_CLASSES, max(2, len(table.rows) // 2))
    return [name for name in _spare_columns(table, named) if 2 <= len(table.values(name)) <= most]


def may_label(table: Table, named: Columns) -> bool:
    if recognise(table, named):
        return True
    return not named.label and bool(from_archive(table) or candidates(table, named))


def names_diagnoses(table: Table) -> bool:
    columns = table.titles.keys() & LABEL_COLUMNS
    return any(is_diagnosis(cell) for column in columns for cell in table.values(column))


def ambiguous(table: Table, columns: list[str]) -> DatasetError:
    return DatasetError(
        f"{table.name} has several columns that could be the diagnosis ({table.listing(columns)}): "
        "give one as the diagnosis column (--label-column)."
    )


def _spare_columns(table: Table, named: Columns) -> list[str]:
    taken = {table.image, heading(named.group), *_OTHER_COLUMNS}
    return [name for name in table.titles if name not in taken and table.values(name)]


def _flag(cell: str) -> float:
    return {"true": 1.0, "false": 0.0, "": 0.0}.get(cell.casefold(), as_number(cell))


def _is_flag(table: Table, column: str) -> bool:
    return sum(_flag(row[column]) in (0, 1) for row in table.rows) > MOSTLY * len(table.rows)


def _by_flags(table: Table, classes: dict[str, str], neither: list[str]) -> Labelling:
    def read(row: Row) -> list[str]:
        if all(row[name] and _flag(row[name]) == 0 for name in classes):
            return neither
        return [label for name, label in classes.items() if _flag(row[name]) == 1 and known(label)]

    return Labelling(table, f"a column for each class in {table.name}", read, one_hot=True)

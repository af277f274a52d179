"""The split that a dataset comes with: in a table, or in the names of its folders or tables."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from skin_models.data.labelling import LabelledFolder
from skin_models.data.layout import SPLIT_NAMES, is_division
from skin_models.data.splits import Case
from skin_models.data.tables import Table
from skin_models.errors import DatasetError

Sides = dict[Path, set[str]]


def with_given_split(found: LabelledFolder, cases: list[Case]) -> tuple[list[Case], str]:
    """The cases on the sides that the folder gives them, if any, and where it says so."""
    tables = [table for table in found.tables if "split" in table.titles]
    if found.split_file:
        name = found.split_file.name
        if not (tables := [table for table in tables if table.name == name]):
            raise DatasetError(f"{name} needs the columns image_id and split.")
        return _placed(found, cases, _in_column(tables[:1]), name), "its split.csv"
    depth = len(found.folder.parts)
    at_top = any(case.split and case.path.parts[depth].lower() in SPLIT_NAMES for case in cases)
    # The same heading is also used for fold numbers.
    tables = [t for t in tables if SPLIT_NAMES.keys() & map(str.lower, t.values("split"))]
    if tables and not at_top:
        column = f"the split column of {_names(tables)}"
        return _placed(found, cases, _in_column(tables), column), column
    by_folder = {case.split for case in cases} - {""}
    tables = [table for table in found.tables if table.side]
    sides = _by_table_name(tables, cases)
    # Cross-validation's tables put every image on two sides.
    by_table = {side for given in sides.values() if len(given) == 1 for side in given}
    if is_division(by_table) and len(by_table) > len(by_folder):
        origin = f"the division into {_names(tables)}"
        return _placed(found, cases, sides, origin), origin
    if at_top or is_division(by_folder):
        return cases, "its train, val and test folders"
    return [replace(case, split="") if case.split else case for case in cases], ""


def _names(tables: list[Table]) -> str:
    return " and ".join(sorted({table.name for table in tables}))


def _in_column(tables: list[Table]) -> Sides:
    sides = defaultdict(set)
    for table in tables:
        for row in table.rows:
            if row["split"].lower() not in SPLIT_NAMES:
                raise DatasetError(
                    f"{table.name} gives {row[table.image]} the split “{row['split']}”: use "
                    "train, val or test."
                )
            for path in table.images(row):
                sides[path].add(SPLIT_NAMES[row["split"].lower()])
    return sides


def _by_table_name(tables: list[Table], cases: list[Case]) -> Sides:
    """A table may take an image out of the train folder, but not out of a held-out one."""
    listed = defaultdict(set)
    for table in tables:
        for row in table.rows:
            for path in table.images(row):
                listed[path].add(table.side)
    return {
        case.path: {case.split}
        if case.split in ("val", "test")
        else listed.get(case.path, {case.split} - {""})
        for case in cases
    }


def _placed(found: LabelledFolder, cases: list[Case], sides: Sides, source: str) -> list[Case]:
    placed = []
    for case in cases:
        if len(given := sides[case.path]) == 1:
            placed.append(replace(case, split=given.pop()))
        else:
            fault = "puts it on two sides" if given else "does not list it"
            found.leave_out(case.path, f"{source} {fault}")
    return placed

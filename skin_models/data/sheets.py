"""A CSV or xlsx file as rows of text, however a spreadsheet program saved it."""

import csv
import math
import re
import unicodedata
import warnings
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from skin_models.errors import DatasetError

Grid = list[list[str]]
DELIMITERS = "\t;,"  # In a tie the earlier wins: commas also stand inside numbers and names.
WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
HEAD = 50  # rows
WIDEST = 300  # HAM10000 often comes with very large tables of pixels beside its labels.
_QUOTED = re.compile(r'(?<![^\s;,])"(?:[^"]|"")*"?')


def as_number(cell: str) -> float:
    """With a decimal point or comma. NaN if it is none."""
    try:
        return float(unicodedata.normalize("NFKC", cell).replace(",", "."))
    except ValueError:
        return math.nan


def is_sheet(path: Path) -> bool:
    """HAM10000's metadata downloads with no extension, and Excel leaves ~$ files beside its own."""
    name = path.name.lower()
    return name.endswith((".csv", ".tsv", ".xlsx", "_metadata")) and not name.startswith("~$")


def is_other_spreadsheet(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS and path.suffix.lower() != ".xlsx"


def read_grids(path: Path) -> dict[str, Grid]:
    """Each worksheet by its title, without its empty rows, and with every row equally long."""
    try:
        grids = _worksheets(path) if path.suffix.lower() == ".xlsx" else {"": _delimited(path)}
    except UnicodeDecodeError:
        raise DatasetError(f"{path.name} is not UTF-8 text: save it as “CSV UTF-8”.") from None
    except (OSError, BadZipFile, KeyError, TypeError, ValueError, SyntaxError) as error:
        raise DatasetError(f"{path.name} cannot be read as a table: {error}.") from None
    return {title: tidy for title, grid in grids.items() if (tidy := _tidy(grid))}


def _tidy(grid: Grid) -> Grid:
    rows = [cells for row in grid if any(cells := [cell.strip() for cell in row])]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _delimited(path: Path) -> Grid:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, HEAD))
        unquoted = _QUOTED.sub("", "".join(head)).splitlines()
        delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in unquoted))
        if any(line.strip(f"{delimiter}\r\n").count(delimiter) > WIDEST for line in head):
            return []
        lines = [*head, *file]
    # A stray quotation mark is harmless unless its cell can run on into the next line.
    strict = any(line.count('"') % 2 for line in lines)
    rows: Grid = []
    try:
        rows += csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    except csv.Error:
        # With its marks in pairs, only the length of a cell can be at fault.
        fault = "a quotation mark that is not closed" if strict else "a cell that is too long"
        raise DatasetError(f"{path.name} has {fault}, in row {len(rows) + 1}.") from None
    return rows


def _worksheets(path: Path) -> dict[str, Grid]:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
        # The read-only mode knows no merged cells, and trusts a size that some programs get wrong.
        book = load_workbook(path, data_only=True, keep_links=False)
    return {sheet.title: _filled_cells(sheet) for sheet in book.worksheets}


def _filled_cells(sheet: Any) -> Grid:
    # Every public way through a sheet would make a million rows to reach one formatted cell.
    cells = {
        place: str(cell.value) for place, cell in sheet._cells.items() if cell.value is not None
    }
    for merged in sheet.merged_cells.ranges:  # Only downwards: a title must stay one cell.
        if text := cells.get((merged.min_row, merged.min_col)):
            cells |= dict.fromkeys(merged.left, text)
    rows = sorted({row for row, _ in cells})
    columns = range(1, 1 + max((column for _, column in cells), default=0))
    return [[cells.get((row, column), "") for column in columns] for row in rows]

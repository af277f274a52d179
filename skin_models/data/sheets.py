"""A CSV or xlsx file as rows of text, however a spreadsheet program saved it."""

import csv
import math
import unicodedata
import warnings
from contextlib import closing
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

from skin_models.errors import DatasetError

Grid = list[list[str]]
DELIMITERS = "\t;,"  # In a tie the earlier wins: commas also stand inside numbers and names.
HEAD = 50  # rows
WIDEST = 300  # HAM10000 often comes with very large tables of pixels beside its labels.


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


def read_grids(path: Path) -> list[Grid]:
    """One for each worksheet, without its empty rows, and with every row equally long."""
    try:
        grids = _worksheets(path) if path.suffix.lower() == ".xlsx" else [_delimited(path)]
    except UnicodeDecodeError:
        raise DatasetError(f"{path.name} is not UTF-8 text: save it as “CSV UTF-8”.") from None
    except (csv.Error, OSError, BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise DatasetError(f"{path.name} cannot be read as a table: {error}.") from None
    return [tidy for grid in grids if (tidy := _tidy(grid))]


def _tidy(grid: Grid) -> Grid:
    rows = [cells for row in grid if any(cells := [cell.strip() for cell in row])]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _delimited(path: Path) -> Grid:
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = list(islice(file, HEAD))
        delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in head))
        if any(line.strip(f"{delimiter}\r\n").count(delimiter) > WIDEST for line in head):
            return []
        file.seek(0)
        return list(csv.reader(file, delimiter=delimiter, skipinitialspace=True))


def _worksheets(path: Path) -> list[Grid]:
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
        closing(load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        return [
            [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
            for sheet in book.worksheets
        ]

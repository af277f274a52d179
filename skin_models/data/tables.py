"""Reading a dataset's label table and its split.csv."""

import csv
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skin_models.data import isic_archive
from skin_models.errors import DatasetError
from skin_models.imaging.reading import SUFFIXES

IMAGE_COLUMNS = ("image_id", "isic_id", "image", "image_name", "filename", "file")
LABEL_COLUMNS = ("dx", "diagnosis", "label", "class")
GROUP_COLUMNS = ("group", "patient_id", "lesion_id")


@dataclass(frozen=True)
class Row:
    image: str
    value: str
    groups: frozenset[str]


def _may_hold_labels(path: Path) -> bool:
    """HAM10000's metadata downloads with no extension."""
    name = path.name.lower()
    return name != "split.csv" and name.endswith((".csv", "_metadata"))


def image_key(name: str) -> str:
    """What a table's cell and a file's name have in common when they mean the same image."""
    path = Path(unicodedata.normalize("NFKC", name).replace("\\", "/"))
    return (path.stem if path.suffix.lower() in SUFFIXES else path.name).casefold()


def _read_table(path: Path, rows: int | None = None) -> pd.DataFrame:
    try:
        table = pd.read_csv(
            path,
            sep=None,
            engine="python",
            dtype=str,
            keep_default_na=False,
            encoding="utf-8-sig",
            index_col=False,
            nrows=rows,
        )
    except UnicodeDecodeError:
        raise DatasetError(f"{path.name} is not UTF-8 text: save it as “CSV UTF-8”.") from None
    except (ValueError, csv.Error, OSError) as error:
        raise DatasetError(f"{path.name} cannot be read as a table: {error}.") from None
    table.columns = ["_".join(str(name).lower().split()) for name in table.columns]
    return table.fillna("").map(str.strip)


def read_labels(files: Iterable[Path], archive: bool = False) -> list[Row]:
    """The rows of every plain label table among the files, or of every ISIC Archive one."""
    columns, interpret = (
        (isic_archive.LEVELS[:1], isic_archive.diagnosis) if archive else (LABEL_COLUMNS, None)
    )
    found = (read_rows(path, columns, interpret) for path in files if _may_hold_labels(path))
    return [row for rows in found for row in rows or ()]


def read_rows(
    path: Path,
    value_columns: tuple[str, ...],
    interpret: Callable[[dict[str, str]], str] | None = None,
) -> list[Row] | None:
    """The table's rows, or None if it lacks an image column or any of `value_columns`."""
    # The header first: HAM10000 often comes with very large tables of pixels beside its labels.
    header = _read_table(path, rows=0).columns
    image = next((name for name in IMAGE_COLUMNS if name in header), None)
    values = [name for name in value_columns if name in header]
    if image is None or not values:
        return None
    if len(values) > 1:
        raise DatasetError(f"{path.name} has the columns {' and '.join(values)}: keep only one.")
    return [
        Row(
            row[image],
            interpret(row) if interpret else row[values[0]],
            frozenset(f"{name} {row[name]}" for name in GROUP_COLUMNS if row.get(name)),
        )
        for row in _read_table(path).to_dict("records")
        if row[image]
    ]

"""Finding a table's header, and the images that its rows speak of."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skin_models.data.sheets import HEAD, Grid, read_grids
from skin_models.data.splits import Facts
from skin_models.errors import DatasetError
from skin_models.imaging.reading import SUFFIXES

# Headings, as `heading` reduces them.
IMAGE_COLUMNS = ("imageid", "isicid", "image", "imagename", "filename", "file")
GROUP_COLUMNS = {
    "group": "group",
    "patientid": "patient",
    "patient": "patient",
    "subjectid": "patient",
    "lesionid": "lesion",
}
FACT_COLUMNS = {
    "age": ("age", "ageapprox"),
    "sex": ("sex", "gender"),
    "site": ("localization", "anatomsitegeneral", "anatomsitegeneralchallenge", "site", "bodysite"),
    "source": ("dataset", "clinic"),
    "confirmed_by": ("dxtype", "diagnosisconfirmtype"),
    "credit": ("attribution",),
    "licence": ("copyrightlicense",),
}
_PLACEHOLDERS = frozenset(("unknown", "unk", "n/a", "#n/a", "na", "nan", "null", "-", "?"))

Row = dict[str, str]


@dataclass(frozen=True)
class Columns:
    """The headings that a person has named. Any that is empty is found by its name or content."""

    image: str = ""
    label: str = ""
    group: str = ""


def heading(text: str) -> str:
    """“Patient ID”, “patient_id” and “PatientID” are one heading."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def known(cell: str) -> str:
    return "" if cell.casefold() in _PLACEHOLDERS else cell


class ImageIndex:
    """Finds files by name or path, in any letter case and with or without their extension."""

    def __init__(self, folder: Path, images: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_path: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for image in images:
            *folders, name = _steps("/".join(image.parts[len(folder.parts) :]))
            self._by_name[_stem(name)].append(image)
            for first in range(len(folders)):
                self._by_path[*folders[first:], _stem(name)].append(image)

    def find(self, cell: str) -> list[Path]:
        """Every file that fits the cell best."""
        *folders, name = _steps(cell)
        paths = ((*folders[first:], _stem(name)) for first in range(len(folders)))
        found = next(filter(None, map(self._by_path.get, paths)), None)
        found = found or self._by_name.get(_stem(name), [])
        return [path for path in found if _steps(path.name) == [name]] or found


def _steps(path: str) -> list[str]:
    return unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").split("/")


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    # ISIC 2019 marks the images that it reduced; the Archive has them under the plain id.
    return (stem if dot + suffix in SUFFIXES else name).strip().removesuffix("_downsampled")


@dataclass(frozen=True)
class Table:
    name: str
    titles: dict[str, str]  # each heading, and how the file spells it
    image: str  # the heading of the column that names images
    rows: list[Row]

    def values(self, column: str) -> set[str]:
        return {known(row[column]) for row in self.rows} - {""}

    def listing(self, columns: Iterable[str]) -> str:
        return ", ".join(f"“{self.titles[column]}”" for column in columns)


def ids_in(row: Row, named: Columns) -> frozenset[str]:
    kinds = GROUP_COLUMNS | ({heading(named.group): heading(named.group)} if named.group else {})
    cells = ((kind, known(row.get(column, ""))) for column, kind in kinds.items())
    return frozenset(f"{kind} {cell.casefold()}" for kind, cell in cells if cell)


def facts_in(rows: Sequence[Row]) -> Facts:
    def first(columns: tuple[str, ...]) -> str:
        cells = (known(row[column]) for row in rows for column in columns if column in row)
        return next(filter(None, cells), "")

    return Facts(**{fact: first(columns) for fact, columns in FACT_COLUMNS.items()})


def read_tables(path: Path, index: ImageIndex, named: Columns) -> list[Table]:
    """Each worksheet that has a column of image names."""
    tables = []
    for grid in read_grids(path).values():
        place = _by_heading(grid, (heading(named.image),)) if named.image else None
        place = place or _by_heading(grid, IMAGE_COLUMNS) or _by_content(grid, index, path.name)
        if place:
            tables.append(_table(path.name, grid, *place))
    return tables


def _table(name: str, grid: Grid, header: int, image: int) -> Table:
    """`header` is -1 if there is none."""
    titles: dict[str, str] = {}
    for number, title in enumerate(grid[header] if header >= 0 else [""] * len(grid[0]), 1):
        title = title if heading(title) else f"column {number}"
        title += f" {number}" * (heading(title) in titles)
        titles[heading(title)] = title
    rows = (row for row in grid[header + 1 :] if row[image] and (header < 0 or row != grid[header]))
    return Table(
        name, titles, list(titles)[image], [dict(zip(titles, row, strict=True)) for row in rows]
    )


def _by_heading(grid: Grid, wanted: tuple[str, ...]) -> tuple[int, int] | None:
    """The fullest row that has such a heading: a title such as “File: March” has one too."""
    places = [
        (number, headings.index(name))
        for number, headings in enumerate([*map(heading, row)] for row in grid[:HEAD])
        for name in wanted
        if name in headings
    ]
    if not places:
        return None
    header = max(places, key=lambda place: (sum(map(bool, grid[place[0]])), place[0]))[0]
    return next(place for place in places if place[0] == header)


def _by_content(grid: Grid, index: ImageIndex, name: str) -> tuple[int, int] | None:
    columns = list(zip(*grid, strict=True))
    counts = [sum(bool(index.find(cell)) for cell in set(column)) for column in columns]
    if not (most := max(counts)):
        return None
    image = counts.index(most)
    first = next(number for number, cell in enumerate(columns[image]) if index.find(cell))
    # Above the first file that exists there may be rows for missing ones, numbered like it.
    header = first - 1
    while header >= 0 and any(map(str.isdigit, columns[image][header])):
        header -= 1
    rivals = [n for n, count in enumerate(counts) if count == most and n != image]
    if any(index.find(row[n]) != index.find(row[image]) for n in rivals for row in grid[first:]):
        if grid[first][image].isdigit():
            raise DatasetError(
                f"Several columns of {name} could name the images: give one as the image column "
                "(--image-column)."
            )
        return None  # It pairs images with each other.
    is_title = header >= 0 and sum(map(bool, grid[header])) < 2
    return -1 if is_title else header, image

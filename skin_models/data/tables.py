"""Finding a table's header, and the images that its rows speak of."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skin_models.data.layout import side_named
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
    "patientno": "patient",
    "patientnumber": "patient",
    "mrn": "patient",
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
_PLACEHOLDER = re.compile(
    r"unknown|unk|nan|null|n/?a|n\. ?a\.?|[-\u2010-\u2015\u2212?]+"
    r"|#n/[abd]|#nv|#\S+[!?]|err:5\d\d",  # a spreadsheet's errors, whose words it translates
    re.IGNORECASE,
)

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
    return "" if _PLACEHOLDER.fullmatch(cell) else cell


class ImageIndex:
    """Finds files by name or path, in any letter case and with or without their extension."""

    def __init__(self, folder: Path, images: Iterable[Path]) -> None:
        self.folder = folder
        self._found: dict[str, list[Path]] = {}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_path: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for image in images:
            *folders, name = _steps("/".join(image.parts[len(folder.parts) :]))
            self._by_name[_stem(name)].append(image)
            for first in range(len(folders)):
                self._by_path[*folders[first:], _stem(name)].append(image)

    def find(self, cell: str) -> list[Path]:
        """Every file that fits the cell best."""
        if cell not in self._found:
            self._found[cell] = self._search(cell)
        return self._found[cell]

    def fit(self, cells: Iterable[str]) -> int:
        return sum(bool(self.find(cell)) for cell in set(cells))

    def padded_numbers(self) -> set[str]:
        """What a spreadsheet makes of names such as 0042."""
        return {name.lstrip("0") or "0" for name in self._by_name if name.isdigit()}

    def _search(self, cell: str) -> list[Path]:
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
    side: str  # of the split, if the name of its worksheet, file or folder has one
    files: dict[str, list[Path]]  # for each cell of the image column

    def images(self, row: Row) -> list[Path]:
        return self.files[row[self.image]]

    def values(self, column: str) -> set[str]:
        return {known(row[column]) for row in self.rows} - {""}

    def listing(self, columns: Iterable[str]) -> str:
        return ", ".join(f"“{self.titles[column]}”" for column in columns)


def id_kind(column: str) -> str:
    return GROUP_COLUMNS.get(heading(column), heading(column))


def ids_in(row: Row, named: Columns) -> frozenset[str]:
    kinds = GROUP_COLUMNS | ({heading(named.group): id_kind(named.group)} if named.group else {})
    cells = ((kind, known(row[column])) for column, kind in kinds.items() if column in row)
    return frozenset(f"{kind} {cell.casefold()}" for kind, cell in cells if cell)


def facts_in(rows: Sequence[Row]) -> Facts:
    def first(columns: tuple[str, ...]) -> str:
        cells = (known(row[column]) for row in rows for column in columns if column in row)
        return next(filter(None, cells), "")

    return Facts(**{fact: first(columns) for fact, columns in FACT_COLUMNS.items()})


def read_tables(path: Path, index: ImageIndex, named: Columns) -> list[Table]:
    """Each worksheet that has a column of image names."""
    tables = []
    for sheet, grid in read_grids(path).items():
        place = _by_heading(grid, (heading(named.image),), index) if named.image else None
        if not place and (place := _by_heading(grid, IMAGE_COLUMNS, index)):
            place = place[0], _best_column(grid, *place, index, path.name)
        if place := place or _by_content(grid, index, path.name):
            titles, rows = _rows(grid, *place)
            image = list(titles)[place[1]]
            names = (sheet, path.stem, *path.relative_to(index.folder).parts[:-1])
            side = next(filter(None, map(side_named, names)), "")
            files = _own_files(
                {row[image]: index.find(row[image]) for row in rows}, path, index, side
            )
            tables.append(Table(path.name, titles, image, rows, side, files))
    return tables


def _own_files(
    files: dict[str, list[Path]], table: Path, index: ImageIndex, side: str
) -> dict[str, list[Path]]:
    """Where train and test both have a 1.jpg, a table means the one beside it, or on its side."""

    def is_beside(image: Path) -> bool:
        return image.is_relative_to(table.parent)

    def is_on_side(image: Path) -> bool:
        return side in map(side_named, image.relative_to(index.folder).parts[:-1])

    if all(len(found) < 2 for found in files.values()):
        return files
    for is_own in (is_beside, is_on_side) if side else (is_beside,):
        own = {cell: [*filter(is_own, found)] for cell, found in files.items()}
        settled = sum(0 < len(own[cell]) < len(found) for cell, found in files.items())
        lost = sum(0 == len(own[cell]) < len(found) for cell, found in files.items())
        if settled > lost:
            return own
    return files


def _rows(grid: Grid, header: int, image: int) -> tuple[dict[str, str], list[Row]]:
    """`header` is -1 if there is none."""
    titles: dict[str, str] = {}
    for number, title in enumerate(grid[header] if header >= 0 else [""] * len(grid[0]), 1):
        title = title if heading(title) else f"column {number}"
        title += f" {number}" * (heading(title) in titles)
        titles[heading(title)] = title
    rows = (row for row in grid[header + 1 :] if row[image] and (header < 0 or row != grid[header]))
    return titles, [dict(zip(titles, row, strict=True)) for row in rows]


def _by_heading(grid: Grid, wanted: tuple[str, ...], index: ImageIndex) -> tuple[int, int] | None:
    """The heading with most files below it: a title or a note may have the same word."""
    places = [
        (number, headings.index(name))
        for number, headings in enumerate([*map(heading, row)] for row in grid[:HEAD])
        for name in wanted
        if name in headings
    ]
    if not places:
        return None
    fits = {(top, n): index.fit(row[n] for row in grid[top + 1 :]) for top, n in places}
    if not any(fits.values()) and any(top and index.fit(grid[top]) for top, _ in places):
        return None  # The word stands in the rows of images.
    return max(places, key=lambda place: (fits[place], sum(map(bool, grid[place[0]])), place[0]))


def _best_column(grid: Grid, header: int, image: int, index: ImageIndex, name: str) -> int:
    """An image_id may only number the rows, while another column names the files."""
    titles, rows = grid[header], grid[header + 1 :]
    numbered = all(row[image].isdigit() for row in rows[:HEAD] if row[image])
    fits = {
        n: index.fit(row[n] for row in rows)
        for n, title in enumerate(titles)
        if heading(title) in IMAGE_COLUMNS
        or (numbered and any(Path(row[n]).suffix.lower() in SUFFIXES for row in rows[:HEAD]))
    }
    best = max(fits, key=lambda n: (fits[n], n == image))
    for rival in (n for n in fits if n != best and fits[n] == fits[best]):
        pairs = ((index.find(row[best]), index.find(row[rival])) for row in rows)
        if any(one and other and set(one).isdisjoint(other) for one, other in pairs):
            raise DatasetError(
                f"The columns “{titles[best]}” and “{titles[rival]}” of {name} name different "
                "images: give one as the image column (--image-column)."
            )
    return best


def _by_content(grid: Grid, index: ImageIndex, name: str) -> tuple[int, int] | None:
    columns = list(zip(*grid, strict=True))
    counts = [index.fit(column) for column in columns]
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

"""What the names of a dataset's folders and tables say about its split and its classes."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from skin_models.data.diagnoses import is_diagnosis
from skin_models.data.splits import SPLITS

SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}
_SIDE_WORDS = SPLIT_NAMES | {"dev": "val"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Place(NamedTuple):
    side: str
    folders: tuple[str, ...]  # above the image, less the one that gives the side


def side_named(name: str) -> str:
    """The one side in a name such as train_set, TestImages or ISIC_2019_Training_Input."""
    words = (word.lower().removesuffix("set") for word in (name, *_WORD.findall(name)))
    sides = {_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS}
    return sides.pop() if len(sides) == 1 else ""


def is_division(sides: Iterable[str]) -> bool:
    """A name alone, such as “patch test” or train.csv, makes no split."""
    return set(sides) - {""} > {"train"}


def places_of(folder: Path, images: Sequence[Path]) -> dict[Path, Place]:
    paths = {image: image.parts[len(folder.parts) : -1] for image in images}
    distinct = set(paths.values())
    levels = enumerate(zip_longest(*distinct, fillvalue=""))
    depth = next((n for n, names in levels if is_division(map(side_named, names))), None)

    def place(folders: tuple[str, ...]) -> Place:
        names = [*folders[depth : depth + 1]] if depth is not None else []
        names += (name for name in folders[:1] if name.lower() in SPLIT_NAMES)
        name = next(filter(side_named, names), "")
        return Place(side_named(name), tuple(other for other in folders if other != name))

    known = {folders: place(folders) for folders in distinct}
    return {image: known[folders] for image, folders in paths.items()}


def top_folders(places: dict[Path, Place]) -> set[str]:
    return {place.folders[0] for place in places.values() if place.folders}


def unwrapped(folder: Path, places: dict[Path, Place]) -> dict[Path, Place]:
    """Less any folders, such as images/, that only hold the classes' folders."""
    names = top_folders(places)
    inner = {image: Place(side, folders[1:]) for image, (side, folders) in places.items()}
    if len(names) != 1 or not top_folders(inner) or is_diagnosis(names.pop()):
        return places
    # Beside an empty class it is the other class, and may hold a folder for each patient.
    has_empty = any(path.is_dir() and not any(path.iterdir()) for path in folder.iterdir())
    return places if has_empty else unwrapped(folder, inner)

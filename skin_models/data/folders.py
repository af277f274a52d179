"""Finding the image files in a folder."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from skin_models.errors import DatasetError
from skin_models.imaging.reading import SUFFIXES, holds_image

_LITTER = ("Thumbs.db", "desktop.ini", "@eaDir", "#recycle", "$RECYCLE.BIN")
_MASK_NAME = re.compile(r"[-_ ](segmentation|superpixels|mask|attribute_\w+)$", re.IGNORECASE)
_MASK_FOLDER = re.compile(r"(^|[-_ ])masks?$|(^|_)segmentations?($|_lesion)", re.IGNORECASE)


def visible_files(folder: Path) -> list[Path]:
    """Every file below a folder, less the hidden ones that operating systems leave behind."""
    found: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in filter(_is_visible, folders)
            if os.path.realpath(Path(parent, name)) not in visited
        ]
        found += (Path(parent, name) for name in filter(_is_visible, files))
    return sorted(found)


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX")) and name not in _LITTER


def innermost(folder: Path) -> Path:
    """Past the folders that only wrap another, as zipping a folder makes."""
    inside = list(islice(filter(lambda path: _is_visible(path.name), folder.iterdir()), 2))
    wraps = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
    return innermost(inside[0]) if wraps and inside[0].name.lower() != "train" else folder


def is_image(path: Path) -> bool:
    """By its extension, or by its content where it has none, as in a PACS's IM0001 or 1.2.840.7."""
    if (suffix := path.suffix.lower()) and not suffix[1:].isdigit():
        return suffix in SUFFIXES
    return path.name.upper() != "DICOMDIR" and path.is_file() and holds_image(path)


def is_mask(path: Path) -> bool:
    """By the names that ISIC and HAM10000 give them; `path` is relative to the dataset."""
    return bool(_MASK_NAME.search(path.stem) or any(map(_MASK_FOLDER.search, path.parts[:-1])))


def images_among(paths: Iterable[Path]) -> list[Path]:
    """Each path that is not a folder, as it is, and the images below each one that is."""
    images = []
    for path in paths:
        images += images_in(path, visible_files(path)) if path.is_dir() else [path]
    return images


def images_in(folder: Path, files: Iterable[Path]) -> list[Path]:
    images = [path for path in files if is_image(path) and not is_mask(path.relative_to(folder))]
    if not images:
        raise DatasetError(f"{folder} holds no images.")
    return images

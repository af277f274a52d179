"""Which part of an image a model sees, and how it becomes the model's square input."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skin_models.imaging.reading import Pixels

Map = NDArray[np.float32]

# The shape of a HAM10000 image. Squeezing a wider one would distort it beyond what training showed.
MAX_ASPECT = 4 / 3
DRAWN_SIDE = 480  # of heatmaps and drawings


class Window(NamedTuple):
    """The slices of an image that a model sees."""

    rows: slice
    columns: slice


def seen_window(height: int, width: int) -> Window:
    """The whole image up to 4:3 either way round; its central 4:3 part otherwise."""

    def centred(length: int, other: int) -> slice:
        kept = min(length, round(other * MAX_ASPECT))
        start = (length - kept) // 2
        return slice(start, start + kept)

    return Window(centred(height, width), centred(width, height))


def size_at(image: NDArray[Any], side: int = DRAWN_SIDE) -> tuple[int, int]:
    """The width and height of a copy whose longer side is this."""
    scale = side / max(image.shape[:2])
    return round(image.shape[1] * scale), round(image.shape[0] * scale)


def reduced(image: Pixels, side: int = DRAWN_SIDE) -> Pixels:
    if max(image.shape[:2]) <= side:
        return image
    return np.asarray(cv2.resize(image, size_at(image, side), interpolation=cv2.INTER_AREA))


def to_square(image: Pixels, side: int) -> Pixels:
    seen = image[seen_window(*image.shape[:2])]
    if seen.shape[:2] == (side, side):
        return seen
    method = cv2.INTER_AREA if min(seen.shape[:2]) >= side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(seen, (side, side), interpolation=method), np.uint8)


def from_square(values: Map, height: int, width: int, *, smooth: bool = True) -> Map:
    """Lay a map over the square input back on the image; it is zero where nothing was seen."""
    placed = np.zeros((height, width), np.float32)
    seen = placed[seen_window(height, width)]
    method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST_EXACT
    seen[:] = cv2.resize(values, seen.shape[::-1], interpolation=method)
    return placed

"""Finding the black or white bars that a screenshot or a slide puts around a photograph."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# How far from black or white a bar's outer and inner lines may be. The first pair allows for
# video's black and a JPEG's ringing. The others tell a bar from a photograph's own shadow or glare.
TOLERANCES = (18, 45), (2, 10), (0, 3)
BLACK, WHITE = 0, 255
LEAST_KEPT = 0.08  # of each side
STRAIGHT_EDGE = 0.35  # A photograph fills the line next to a bar; a dark circle only touches it.
CIRCLE_FILLS = 0.6  # of its box: π / 4, less a black lesion


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


def inside_bars(pixels: NDArray[np.uint8]) -> Box | None:
    """The part of (H, W, 3) pixels within the bars, if there are any.

    Nothing tells black bars from the black around a dermatoscope's circle, so both go.
    """
    whole, circle = Box(0, 0, *pixels.shape[1::-1]), None
    edges = pixels[:, 0], pixels[0], pixels[:, -1], pixels[-1]
    for colour in (WHITE, BLACK):
        strays = [int(abs(edge.astype(np.int16) - colour).max()) for edge in edges]
        for outer, inner in TOLERANCES:
            pure = np.less_equal(strays, outer)
            if not pure.any() or not (found := _picture(pixels, colour, inner)):
                continue
            box, filled = found
            lines = filled[:, 1], filled[1], filled[:, -2], filled[-2]
            straight = [line.mean() > STRAIGHT_EDGE for line in lines]
            if (within := _cut(whole, box, pure & straight)) != whole:
                return within
            if colour == BLACK and _is_round(filled):
                circle = circle or _cut(whole, box, pure)
    return None if circle == whole else circle


def _picture(
    pixels: NDArray[np.uint8], colour: int, ringing: int
) -> tuple[Box, NDArray[np.bool_]] | None:
    """The box around what is not of this colour, and which of its pixels are not."""
    red, green, blue = np.moveaxis(WHITE - pixels if colour else pixels, 2, 0)
    picture = np.maximum(np.maximum(red, green), blue) > ringing
    height, width = picture.shape
    rows, columns = (np.flatnonzero(picture.mean(axis) > 0.02).tolist() for axis in (1, 0))
    if len(rows) < max(4, LEAST_KEPT * height) or len(columns) < max(4, LEAST_KEPT * width):
        return None
    box = Box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
    return box, picture[box.top : box.bottom, box.left : box.right]


def _cut(whole: Box, part: Box, sides: NDArray[np.bool_]) -> Box:
    return Box(*np.where(sides, part, whole).tolist())


def _is_round(filled: NDArray[np.bool_]) -> bool:
    corners = filled[np.ix_([0, -1], [0, -1])]
    return not corners.any() and float(filled.mean()) > CIRCLE_FILLS

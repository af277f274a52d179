"""Finding the black or white bars that a screenshot or a slide puts around a photograph."""

import numpy as np
from numpy.typing import NDArray

Box = tuple[int, int, int, int]  # left, top, right, bottom

# How far from black or white a bar's outer and inner lines may be. The first pair allows for
# video's black and a JPEG's ringing. The others tell a bar from a photograph's own shadow or glare.
TOLERANCES = (18, 45), (2, 10), (0, 3)
LEAST_KEPT = 0.08  # of each side
STRAIGHT_EDGE = 0.35  # A photograph fills the line next to a bar; a dark circle only touches it.


def inside_bars(pixels: NDArray[np.uint8]) -> Box | None:
    """The part of (H, W, 3) pixels within the bars, if there are any."""
    edges = pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]
    for colour in (255, 0):
        strays = [int(abs(edge.astype(np.int16) - colour).max()) for edge in edges]
        for outer, inner in TOLERANCES:
            pure = [stray <= outer for stray in strays]
            if any(pure) and (box := _inside(pixels, colour, pure, inner)):
                return box
    return None


def _inside(pixels: NDArray[np.uint8], colour: int, pure: list[bool], ringing: int) -> Box | None:
    red, green, blue = np.moveaxis(255 - pixels if colour else pixels, 2, 0)
    picture = np.maximum(np.maximum(red, green), blue) > ringing
    height, width = picture.shape
    rows, columns = (np.flatnonzero(picture.mean(axis) > 0.02) for axis in (1, 0))
    if len(rows) < max(4, LEAST_KEPT * height) or len(columns) < max(4, LEAST_KEPT * width):
        return None
    found = rows[0], rows[-1] + 1, columns[0], columns[-1] + 1
    inner = picture[found[0] : found[1], found[2] : found[3]]
    lines = inner[1], inner[-2], inner[:, 1], inner[:, -2]
    top, bottom, left, right = (
        int(place) if is_pure and line.mean() > STRAIGHT_EDGE else edge
        for place, is_pure, line, edge in zip(
            found, pure, lines, (0, height, 0, width), strict=True
        )
    )
    return None if (right - left, bottom - top) == (width, height) else (left, top, right, bottom)

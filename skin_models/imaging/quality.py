"""Faults of a photograph that make any answer less reliable."""

import cv2
import numpy as np

from skin_models.imaging.framing import Map, to_square
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask, touching_the_edge

SIDE = 224  # about what the models see: a fault that is lost at this size does not matter
LEAST_PIXELS = 150
LEAST_CHROMA = 4  # of 255
LEAST_SHARPNESS = 1.7
ROUNDING_VARIANCE = 0.1
MOST_GLARE = 0.01  # share of the picture
BLACK, WHITE = 45, 244


def quality_warnings(image: Pixels, square: Pixels | None = None) -> list[str]:
    """`square` saves reducing the image to `SIDE` again."""
    square, (height, width) = to_square(image, SIDE) if square is None else square, image.shape[:2]
    brightest, dimmest = _extremes(square)
    picture, warnings = ~surround(square), []
    if min(height, width) < LEAST_PIXELS:
        warnings.append(
            f"The image is only {width} × {height} pixels, too few for fine structures."
        )
    if not picture.any():
        return warnings
    if not warnings and sharpness(square, picture) < LEAST_SHARPNESS:
        warnings.append("The image looks blurred, which hides the structures that the models use.")
    if (brightest - dimmest)[picture].mean() < LEAST_CHROMA:
        warnings.append("The image is grey, and the models rely on colour.")
    if (dimmest[picture] > WHITE).mean() > MOST_GLARE:
        warnings.append("Glare or white marks hide part of the image.")
    return warnings


def _extremes(square: Pixels) -> tuple[Pixels, Pixels]:
    red, green, blue = cv2.split(square)
    return np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)


def surround(square: Pixels) -> Mask:
    """A dermatoscope's dark circle, and black or white bars: what is not skin at the edges."""
    brightest, dimmest = _extremes(square)
    white = dimmest > WHITE
    return touching_the_edge(brightest < BLACK) | white.all(0) | white.all(1, keepdims=True)


def sharpness(square: Pixels, within: Mask) -> float:
    """How much a slight blur weakens the fine detail. Near 1 or below, there was none to lose."""
    grey = np.asarray(cv2.cvtColor(square.astype(np.float32), cv2.COLOR_RGB2GRAY), np.float32)
    inner = cv2.erode(within.astype(np.uint8), np.ones((9, 9), np.uint8)).astype(bool)
    point = np.pad(np.ones((1, 1), np.float32), 10)
    # Rounding to whole grey levels would pass for detail in a smooth picture.
    rounding = ROUNDING_VARIANCE * inner.sum() * _detail(point, 0.8).sum()
    fine, coarser = (_detail(grey, sigma)[inner].sum() for sigma in (0.8, 1.6))
    return float(np.sqrt(max(0, fine - rounding) / (coarser + 1e-3)))


def _detail(grey: Map, sigma: float) -> Map:
    return np.square(cv2.Laplacian(cv2.GaussianBlur(grey, (0, 0), sigma), -1), dtype=np.float32)

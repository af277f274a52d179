"""The lesion's shape and colour, by the LSTM-CNN paper's measures, drawn on the image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from skin_models.errors import SkinModelsError
from skin_models.imaging.framing import Map, seen_window, size_at
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask, Shape, shape_of
from skin_models.models.views import Panel, View

MAIN_COLOURS = 4
WIDEST_MM = 1000
TITLE = "Shape and colour measurements"
_WHITE, _YELLOW, _CYAN = (255, 255, 255, 255), (255, 221, 0, 255), (0, 220, 255, 255)


@dataclass(frozen=True)
class Measurements:
    asymmetry: tuple[float, float]  # across the long axis and the short one; 0 is symmetric
    border_irregularity: float  # the perimeter over its convex hull's
    roundness: float  # 1 for a circle
    colour_variation: float  # the standard deviation in each of R, G and B, averaged; of 255
    area: float
    diameter: float  # of a circle with the same area
    longest_diameter: float
    unit: str  # "mm", or "px" of the analysed image
    cut_off: bool  # the lesion runs off the part that was outlined


def measure(image: Pixels, outline: Mask, width_mm: float | None = None) -> Measurements | None:
    """`width_mm` is the width of the skin that the image shows. None if there is no outline."""
    if width_mm is not None and not 0 < width_mm <= WIDEST_MM:
        raise SkinModelsError(f"The image's width must be above 0 and at most {WIDEST_MM:,} mm.")
    if (shape := shape_of(outline)) is None:
        return None
    scale = width_mm / image.shape[1] if width_mm else 1
    seen = outline[seen_window(*outline.shape)]
    return Measurements(
        asymmetry=shape.asymmetry,
        border_irregularity=shape.irregularity,
        roundness=shape.roundness,
        colour_variation=float(np.mean(cv2.meanStdDev(image, mask=outline.astype(np.uint8))[1])),
        area=shape.area * scale**2,
        diameter=shape.equivalent_diameter * scale,
        longest_diameter=shape.longest_diameter * scale,
        unit="mm" if width_mm else "px",
        cut_off=bool(seen[[0, -1]].any() or seen[:, [0, -1]].any()),
    )


def measurement_view(image: Pixels, outline: Mask, width_mm: float | None = None) -> View:
    found = measure(image, outline, width_mm)
    size = size_at(outline)
    region = cv2.resize(outline.astype(np.float32), size) > 0.5
    if found is None or (shape := shape_of(region)) is None:
        reading = "No lesion could be outlined. That does not mean that there is none."
        return View("measurements", TITLE, reading)
    small = np.asarray(cv2.resize(image, size), np.uint8)
    return View(
        "measurements",
        TITLE,
        "A small network drew the outline, and every figure depends on it: check it first. It is "
        "smoother than the real border, and is no excision margin. These are not dermoscopy's ABCD "
        "rule, and no model's answer uses them."
        + " The lesion runs off the picture, so they describe only a part of it."
        * found.cut_off,
        [
            Panel(
                "Outline", _outline(shape), "marks", "thin: convex hull; straight: longest diameter"
            ),
            Panel(
                "Asymmetry axes", _axes(shape), "marks", "shaded: no mirror image across an axis"
            ),
            Panel("Colours", _colours(small, region), "marks", f"reduced to {MAIN_COLOURS}"),
        ],
        figures=_figures(found),
    )


def _figures(found: Measurements) -> dict[str, tuple[str, str]]:
    def size(value: float, power: str = "") -> str:
        return f"{value:,.{int(found.unit == 'mm')}f} {found.unit}{power}"

    return {
        "Asymmetry": (
            " and ".join(f"{share:.0%}" for share in found.asymmetry),
            "unmatched across the long axis and the short one",
        ),
        "Border irregularity": (f"{found.border_irregularity:.2f}", "1 has no indentation"),
        "Roundness": (f"{found.roundness:.2f}", "1 is a circle"),
        "Colour variation": (f"{found.colour_variation:.0f}", "0 is one flat colour, of 255"),
        "Area": (size(found.area, "²"), "" if found.unit == "mm" else "give a scale for mm"),
        "Longest diameter": (
            size(found.longest_diameter),
            f"diameter from the area: {size(found.diameter)}",
        ),
    }


def _sheet(shape: Shape) -> Pixels:
    return np.zeros((*shape.unmatched[0].shape, 4), np.uint8)


def _stroke(sheet: Pixels, points: Map, colour: tuple[int, ...], width: int) -> None:
    """With a dark edge, so that it shows on any skin."""
    path = [np.rint(points * 16).astype(np.int32)]
    for ink, thickness in (((0, 0, 0, 160), width + 2), (colour, width)):
        cv2.polylines(sheet, path, True, ink, thickness, cv2.LINE_AA, shift=4)


def _finished(sheet: Pixels) -> Map:
    return np.divide(sheet, 255, dtype=np.float32)


def _outline(shape: Shape) -> Map:
    sheet = _sheet(shape)
    _stroke(sheet, shape.hull, _CYAN, 1)
    _stroke(sheet, shape.farthest_points, _YELLOW, 2)
    _stroke(sheet, shape.border, _WHITE, 2)
    return _finished(sheet)


def _axes(shape: Shape) -> Map:
    sheet, inks = _sheet(shape), (_YELLOW, _CYAN)
    for part, colour in zip(shape.unmatched, inks, strict=True):
        sheet[part] = (*colour[:3], 150)
    _stroke(sheet, shape.border, _WHITE, 1)
    for axis, colour in zip(shape.axes, inks, strict=True):
        along = (shape.border - shape.centre) @ axis
        ends = np.array([along.min() - 12, along.max() + 12])
        _stroke(sheet, shape.centre + np.outer(ends, axis), colour, 2)
    return _finished(sheet)


def _colours(image: Pixels, region: Mask) -> Map:
    smooth = cv2.medianBlur(image, 5)[region]
    sample = Image.fromarray(smooth[None, :: math.ceil(len(smooth) / 2000)])
    palette = sample.quantize(MAIN_COLOURS, kmeans=20)
    painted = Image.fromarray(smooth[None]).quantize(palette=palette, dither=Image.Dither.NONE)
    sheet = np.full((*region.shape, 4), (0, 0, 0, 110), np.uint8)
    sheet[region] = np.asarray(painted.convert("RGBA"))[0]
    return _finished(sheet)

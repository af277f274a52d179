"""Panels as pictures, coloured through palettes so that they are quick to make and to send."""

import base64
import io
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from PIL import Image

from skin_models.imaging.framing import DRAWN_SIDE, Map, from_square, reduced, seen_window, size_at
from skin_models.imaging.reading import WORKING_SIDE, Pixels
from skin_models.models.views import Panel, View

HEAT_OPACITY = 0.7
ROUNDING_NOISE = 1e-5
_SHADES, _MARK, _CLEAR = 254, 254, 255
# Weak heat is nearly clear, which leaves the lesion's own colours readable.
_ALPHAS = np.interp(range(_SHADES), (0, _SHADES / 2), (70, 255)).astype(np.uint8).tobytes()
_OVERLAYS = ("heat", "cells", "evidence")


@dataclass(frozen=True)
class Picture:
    """`base` alone, or `heat` over it. With no `base`, the heat lies on the analysed image."""

    label: str
    note: str
    base: Image.Image | None
    heat: Image.Image | None = None
    empty: bool = False
    opaque: bool = False  # `heat` is a drawing, which the opacity of heatmaps leaves alone


def colour_map_name(view: View) -> str:
    return "twilight" if any(panel.style == "angle" for panel in view.panels) else "viridis"


@cache
def palette(name: str) -> Pixels:
    """(254, 3) colours from low to high."""
    import matplotlib  # Slow to import, and the page can start without it.

    return np.asarray(matplotlib.colormaps[name](np.linspace(0, 1, _SHADES), bytes=True))[:, :3]


def draw(panel: Panel, image: Pixels) -> Picture:
    values = panel.values
    if panel.style == "picture":
        return Picture(panel.label, panel.note, _plain(values))
    if panel.style == "marks":
        return Picture(panel.label, panel.note, None, _plain(values), opaque=True)
    if panel.style == "angle":
        shades = _shades(values / np.float32(2 * np.pi) + np.float32(0.5))
        return Picture(panel.label, panel.note, _paletted(shades, "twilight"))
    empty = bool(values.max() < ROUNDING_NOISE)
    values = np.zeros_like(values) if empty else values / np.float32(panel.peak or values.max())
    if panel.style not in _OVERLAYS:
        note = "empty" if empty else panel.note
        return Picture(panel.label, note, _paletted(_shades(values), "viridis"), empty=empty)
    note = "empty map" if empty else f"{values.shape[1]} × {values.shape[0]} cells"
    base = None if panel.backdrop is None else _plain(panel.backdrop)
    side = DRAWN_SIDE // 2 if panel.style == "heat" else DRAWN_SIDE  # Layer maps are shown small.
    frame = size_at(image, side)[::-1] if base is None else (side, side)
    heat = None if empty else _heat(values, frame, panel)
    return Picture(panel.label, note, base, heat, empty)


def partly_unseen(image: Pixels) -> bool:
    return image[seen_window(*image.shape[:2])].shape != image.shape


def unseen_veil(image: Pixels) -> Image.Image | None:
    """Hatching for the parts of an image that a model does not see, if there are any."""
    if not partly_unseen(image):
        return None
    width, height = size_at(image)
    stripes = (np.arange(height)[:, None] + np.arange(width)) % 12 < 2
    veil = np.where(stripes[..., None], (255, 210), (0, 150)).astype(np.uint8)
    veil[seen_window(height, width)] = 0
    return Image.fromarray(veil)


def flatten(picture: Picture, image: Pixels, width: int) -> Image.Image:
    """One RGB picture, layered as the page layers it."""
    base = picture.base or Image.fromarray(image)
    size = width, max(1, round(width * base.height / base.width))
    blocky = picture.base is not None and base.width < width
    method = Image.Resampling.NEAREST if blocky else Image.Resampling.BICUBIC
    flat = base.convert("RGB").resize(size, method)
    veil = unseen_veil(image) if picture.base is None else None
    for layer, opacity in ((picture.heat, 1 if picture.opaque else HEAT_OPACITY), (veil, 1)):
        if layer:
            colours = layer.convert("RGBA").resize(size, Image.Resampling.BILINEAR)
            flat.paste(
                colours, mask=colours.getchannel("A").point([a * opacity for a in range(256)])
            )
    return flat


def png_address(picture: Image.Image) -> str:
    return _inline(png_bytes(picture), "png")


def photo_address(image: Pixels, side: int = WORKING_SIDE) -> str:
    return _inline(photo_bytes(image, side), "jpeg")


def png_bytes(picture: Image.Image) -> bytes:
    return _encoded(picture, "png", compress_level=1)


def photo_bytes(image: Pixels, side: int) -> bytes:
    """The one lossy picture: the photograph, for display. It is made from bare pixels."""
    return _encoded(Image.fromarray(reduced(image, side)), "jpeg", quality=93, subsampling=0)


def _encoded(picture: Image.Image, kind: str, **settings: int) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, kind, **settings)
    return encoded.getvalue()


def _inline(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _plain(values: Map) -> Image.Image:
    return Image.fromarray(np.rint(values.clip(0, 1) * 255).astype(np.uint8))


def _shades(values: Map) -> Pixels:
    return np.rint(values.clip(0, 1) * (_SHADES - 1)).astype(np.uint8)


def _paletted(shades: Pixels, name: str) -> Image.Image:
    picture = Image.fromarray(shades)
    picture.putpalette(palette(name).tobytes() + b"\xff" * 6)
    return picture


def _heat(values: Map, frame: tuple[int, int], panel: Panel) -> Image.Image:
    placed = from_square(values, *frame, smooth=panel.style != "cells")
    shades, window = np.full(frame, _CLEAR, np.uint8), seen_window(*frame)
    seen = _shades(placed[window]) // 4 * 4  # 64 steps look as smooth, and take half the bytes.
    if panel.style == "evidence":
        # A cross, because any outline would be read as a margin.
        row, column = np.unravel_index(values.argmax(), values.shape)
        x, y = (np.array([column, row]) + 0.5) * seen.shape[::-1] / values.shape[::-1]
        for shade, size, thickness in ((0, 20, 5), (_MARK, 18, 2)):
            cv2.drawMarker(seen, (int(x), int(y)), shade, cv2.MARKER_CROSS, size, thickness)
    shades[window] = seen
    picture = _paletted(shades, "viridis")
    picture.info["transparency"] = _ALPHAS + b"\xff\x00"
    return picture

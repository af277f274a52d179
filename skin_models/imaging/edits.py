"""“What if”: changes that should not change a diagnosis, and some that hide part of an image."""

from typing import Annotated, Literal

import cv2
import numpy as np
import pywt
from pydantic import BaseModel, Field
from scipy import fft

from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask

Share = Annotated[float, Field(ge=0, le=1)]
BRUSH = 0.05  # its radius, as a share of the width
# Octaves, in cycles across the image's width.
RINGS = {"2-4": (2, 4), "4-8": (4, 8), "8-16": (8, 16), "16-32": (16, 32), "32+": (32, np.inf)}
_DETAILS = ("HL", "LH", "HH")  # in PyWavelets' order


class Edits(BaseModel, frozen=True):
    rotate: float = Field(0, ge=-180, le=180)
    blur: float = Field(0, ge=0, le=10)  # a Gaussian's spread, in pixels of a 600 px image
    hue: float = Field(0, ge=-60, le=60)  # degrees
    saturation: float = Field(1, ge=0, le=2)
    brightness: float = Field(1, ge=0.4, le=1.6)
    hair: int = Field(0, ge=0, le=60)
    ruler: bool = False
    ink: bool = False
    vignette: bool = False
    hide_lesion: bool = False
    dabs: tuple[tuple[Share, Share], ...] = Field((), max_length=2000)
    band: Literal["", "LH", "HL", "HH", "all"] = ""
    level: int = Field(2, ge=1, le=4)
    ring: Literal["", "2-4", "4-8", "8-16", "16-32", "32+"] = ""


def edited(image: Pixels, outline: Mask, edits: Edits) -> Pixels:
    """Painting comes first, because its places are those of the unchanged image."""
    height, width = image.shape[:2]
    if edits.dabs or edits.hide_lesion:
        image = _painted_over(image, outline, edits)
    if edits.rotate:
        turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -edits.rotate, 1)
        size, mode = (width, height), cv2.BORDER_REFLECT
        image = np.asarray(cv2.warpAffine(image, turn, size, None, cv2.INTER_CUBIC, mode))
    if (edits.hue, edits.saturation, edits.brightness) != (0, 1, 1):
        hsv = cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + edits.hue) % 360
        hsv[..., 1:] = np.clip(hsv[..., 1:] * (edits.saturation, edits.brightness), 0, 1)
        image = _pixels(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))
    image = with_hair(image, edits.hair)
    for wanted, add in ((edits.ruler, _ruler), (edits.ink, _ink), (edits.vignette, _vignette)):
        image = add(image) if wanted else image
    if edits.blur:
        image = np.asarray(cv2.GaussianBlur(image, (0, 0), edits.blur * width / 600))
    if edits.band:
        image = _without_band(image, edits.band, edits.level)
    return _without_ring(image, *RINGS[edits.ring]) if edits.ring else image


def _pixels(values: np.ndarray) -> Pixels:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _laid_on(image: Pixels, colour: object, cover: np.ndarray, soft: float) -> Pixels:
    """`cover` runs from 0 to 255, and `soft` is its blur as a share of the width."""
    share = cv2.GaussianBlur(cover, (0, 0), soft * image.shape[1])[..., None] / np.float32(255)
    return _pixels(image + share * (np.asarray(colour, np.float32) - image))


def _painted_over(image: Pixels, outline: Mask, edits: Edits) -> Pixels:
    height, width = outline.shape
    cover = 255 * (outline & edits.hide_lesion).astype(np.uint8)
    cover = np.asarray(cv2.dilate(cover, np.ones((width // 30 + 1,) * 2, np.uint8)))
    for x, y in edits.dabs:
        cv2.circle(cover, (round(x * width), round(y * height)), round(BRUSH * width), 255, -1)
    skin = image[::4, ::4][~outline[::4, ::4] | outline.all()]
    return _laid_on(image, np.median(skin if len(skin) else image[0], axis=0), cover, 0.006)


def with_hair(image: Pixels, count: int) -> Pixels:
    """One more hair leaves the earlier ones where they were."""
    if not count:
        return image
    cover, along = np.zeros(image.shape[:2], np.uint8), np.linspace(0, 1, 40)[:, None]
    random, thickness = np.random.default_rng(0), max(1, round(image.shape[1] / 400))
    for _ in range(count):
        start, bend, end = random.uniform(-0.2, 1.2, (3, 2)) * cover.shape[::-1]
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        strength = random.uniform(150, 255)
        cv2.polylines(cover, [curve.astype(np.int32)], False, strength, thickness, cv2.LINE_AA)
    return _laid_on(image, (48, 32, 26), cover, 0.001)


def _ruler(image: Pixels) -> Pixels:
    cover, (height, width) = np.zeros(image.shape[:2], np.uint8), image.shape[:2]
    for mark in range(31):
        x, length = round(width * (0.14 + 0.024 * mark)), 0.04 if mark % 5 else 0.08
        ends = (x, round(0.95 * height)), (x, round((0.95 - length) * height))
        cv2.line(cover, *ends, 235, max(1, width // 250))
    return _laid_on(image, (20, 20, 24), cover, 0.001)


def _ink(image: Pixels) -> Pixels:
    """Gentian violet, as a surgeon's marker leaves around a lesion."""
    cover, (height, width) = np.zeros(image.shape[:2], np.uint8), image.shape[:2]
    middle, radii = (width // 2, height // 2), (round(0.42 * width), round(0.42 * height))
    for angle in (20, 105, 200, 290):
        cv2.ellipse(cover, middle, radii, 0, angle, angle + 28, 205, max(1, width // 22))
    return _laid_on(image, (84, 44, 150), cover, 0.006)


def _vignette(image: Pixels) -> Pixels:
    cover, (height, width) = np.full(image.shape[:2], 255, np.uint8), image.shape[:2]
    cv2.circle(cover, (width // 2, height // 2), round(0.56 * min(height, width)), 0, -1)
    return _laid_on(image, (4, 4, 6), cover, 0.008)


def _without_band(image: Pixels, band: str, level: int) -> Pixels:
    approximation, details, *finer = pywt.wavedec2(
        image.astype(np.float32), "haar", level=level, axes=(0, 1)
    )
    pairs = zip(_DETAILS, details, strict=True)
    kept = tuple(values * (band not in (name, "all")) for name, values in pairs)
    rebuilt = pywt.waverec2([approximation, kept, *finer], "haar", axes=(0, 1))
    return _pixels(rebuilt[: image.shape[0], : image.shape[1]])


def _without_ring(image: Pixels, low: float, high: float) -> Pixels:
    height, width = image.shape[:2]
    cycles = width * np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width))
    spectrum = fft.rfft2(image.astype(np.float32), axes=(0, 1))
    spectrum[(low <= cycles) & (cycles < high)] = 0
    return _pixels(fft.irfft2(spectrum, (height, width), axes=(0, 1)))

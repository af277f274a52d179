"""The one image reader: any supported file to upright 8-bit sRGB pixels, with no metadata."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pi_heif
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from skin_models.errors import ImageError
from skin_models.imaging.appearance import in_eight_bits, opaque, to_srgb, upright
from skin_models.imaging.bars import inside_bars

Pixels = NDArray[np.uint8]
ImageSource = str | os.PathLike[str] | Image.Image | Pixels

pi_heif.register_heif_opener()

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "GIF")
SUFFIXES = frozenset(
    f".{ending}"
    for ending in "jpg jpeg jpe jfif png bmp tif tiff webp avif heic heif hif gif dcm dicom".split()  # noqa: SIM905
)
MAX_MEGABYTES = 100
MAX_MEGAPIXELS = 120
MIN_SIDE = 32
WORKING_SIDE = 1024
LEAST_DRAFT = 700  # A JPEG decodes at a half, a quarter or an eighth, down to this side.
BAR_LAYERS = 4  # a circle, in black bars, on a white slide, and what reducing it left of them
FOURTEEN_BIT_WHITE = 64  # of 255, once 16 bits are scaled to 8
THUMBNAILS = (1, 3)  # among TIFF's kinds of page
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)  # as decoders report it
# Pillow would otherwise warn about the largest phone cameras' images.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(
    Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6
)
# Photoshop's edit history outgrows the limit for one chunk. The limit for all together still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class Crop(NamedTuple):
    """Shares of the width and the height, of the upright picture within any bars."""

    left: float
    top: float
    right: float
    bottom: float


def read_image(
    source: ImageSource, name: str | None = None, crop: Crop | None = None, keep_bars: bool = False
) -> Pixels:
    """Return (height, width, 3) pixels, reduced to at most `WORKING_SIDE` on the longer side.

    `name` is what messages call a file, where that is not its name on disk.
    """
    if crop and not (0 <= crop.left < crop.right <= 1 and 0 <= crop.top < crop.bottom <= 1):
        raise ImageError("That crop is not within the image.")
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        _check_header(source, "The image")
        with _failures_named("The image"):
            return _to_pixels(source, crop, keep_bars)
    if not isinstance(source, str | os.PathLike):
        raise ImageError(
            f"An image is a path, a PIL image or a uint8 array, not a {type(source).__name__}."
        )
    with _failures_named(name := name or Path(source).name):
        return _read_file(Path(source), name, crop, keep_bars)


def holds_image(path: Path) -> bool:
    """Whether a decoder knows the file. A damaged one counts: reading it names the fault."""
    try:
        Image.open(path, formats=FORMATS).close()
    except UnidentifiedImageError:
        from pydicom.misc import is_dicom  # Slow to import, and seldom needed.

        return is_dicom(path)
    except (*DAMAGE, Image.DecompressionBombError):
        pass
    return True


def check_file_size(size: int, name: str) -> None:
    if size > MAX_MEGABYTES * 2**20:
        raise ImageError(f"{name} is larger than the limit of {MAX_MEGABYTES} MB.")


def _from_array(array: Pixels) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise ImageError(
            "An image array must be uint8 and shaped (height, width), (height, width, 3) or "
            f"(height, width, 4), not {array.dtype} {array.shape}."
        )
    return Image.fromarray(array)


@contextmanager
def _failures_named(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ImageError(f"{name} does not exist.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise ImageError(f"{name} cannot be opened: {error.strerror}.") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(name) from None
    except DAMAGE as error:
        raise ImageError(f"{name} is damaged or cut off.") from error


def _read_file(path: Path, name: str, crop: Crop | None, keep_bars: bool) -> Pixels:
    size = path.stat().st_size
    if size == 0:
        raise ImageError(f"{name} is empty.")
    check_file_size(size, name)
    with _opened(path, name) as image:
        if isinstance(image, TiffImageFile):
            _seek_photograph(image, name)
        _check_header(image, name)
        whole, deep = image.size, _has_sixteen_bits(image)
        if not crop:
            image.draft(None, _reduced(whole, LEAST_DRAFT))
        drafted, pixels = image.size != whole, _to_pixels(image, crop, keep_bars)
    if deep and not crop and 0 < pixels.max() < FOURTEEN_BIT_WHITE:
        raise ImageError(
            f"{name} uses at most 14 of its 16 bits, so it is unclear how bright it is: save it "
            "with 8 bits."
        )
    if drafted and max(pixels.shape) < LEAST_DRAFT:  # Bars took too much of the draft.
        return _read_file(path, name, Crop(0, 0, 1, 1), keep_bars)
    return pixels


def _opened(path: Path, name: str) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(path, formats=FORMATS)
    from skin_models.imaging.dicom import read_dicom  # Slow to import, and seldom needed.

    if image := read_dicom(path, name, lambda width, height: _check_size(width, height, name)):
        return image
    raise ImageError(
        f"{name} is not an image in a supported format (JPEG, PNG, BMP, TIFF, WebP, AVIF, HEIC, "
        "GIF or DICOM), or it is cut off."
    )


def _seek_photograph(tiff: TiffImageFile, name: str) -> None:
    """Scanners and cameras may put a thumbnail first. ImageJ puts each colour on a page."""
    try:
        while tiff.tag_v2.get(ExifTags.Base.NewSubfileType, 0) in THUMBNAILS:
            tiff.seek(tiff.tell() + 1)
    except EOFError:
        raise ImageError(f"Only a preview of {name} can be read: save it as JPEG or PNG.") from None
    if re.match(r"(?s)ImageJ=.*channels=", str(tiff.tag_v2.get(ExifTags.Base.ImageDescription))):
        raise ImageError(f"{name} is a stack of ImageJ channels: save it as RGB.")


def _has_sixteen_bits(image: Image.Image) -> bool:
    """Pillow gives deep colour the mode RGB, so only the decoder's arguments tell."""
    tiles = getattr(image, "tile", ())
    return image.info.get("bit_depth") == 16 or any(";16" in str(tile.args) for tile in tiles[:1])


def _too_many_pixels(name: str) -> ImageError:
    return ImageError(f"{name} is larger than the limit of {MAX_MEGAPIXELS} megapixels.")


def _check_header(image: Image.Image, name: str) -> None:
    _check_size(*image.size, name)
    if image.mode == "F":
        raise ImageError(f"{name} has floating-point pixels: save it with 8 or 16 bits.")


def _check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_MEGAPIXELS * 10**6:
        raise _too_many_pixels(name)
    size = f"{width} × {height} pixels"
    if min(width, height) < MIN_SIDE:
        raise ImageError(f"{name} is too small ({size}): each side needs {MIN_SIDE} or more.")
    if min(_reduced((width, height), LEAST_DRAFT)) < MIN_SIDE:
        raise ImageError(f"{name} is too narrow ({size}) to show a lesion.")


def _reduced(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1, side / max(size))
    return round(size[0] * scale), round(size[1] * scale)


def _to_pixels(source: Image.Image, crop: Crop | None, keep_bars: bool) -> Pixels:
    source.load()  # Damage must show here, and not where a broken colour profile is forgiven.
    image = opaque(in_eight_bits(upright(source), source))

    def shown(part: Image.Image) -> Pixels:
        size = _reduced(part.size, WORKING_SIDE)
        if size != part.size:
            part = part.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        return np.array(to_srgb(part, source))

    pixels = shown(image)
    for _ in range(0 if keep_bars else BAR_LAYERS):
        box = inside_bars(pixels)
        if not box or min(box.right - box.left, box.bottom - box.top) < MIN_SIDE:
            break
        pixels = shown(image := _part(image, np.divide(box, pixels.shape[1::-1] * 2)))
    if crop:
        image = _part(image, crop)
        _check_size(*image.size, "The crop")
        pixels = shown(image)
    return pixels


def _part(image: Image.Image, shares: ArrayLike) -> Image.Image:
    left, top, right, bottom = np.rint(np.asarray(shares) * (image.size * 2)).astype(int).tolist()
    return image.crop((left, top, right, bottom))

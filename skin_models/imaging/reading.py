"""The one image reader: any supported file to upright 8-bit sRGB pixels, with no metadata."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pi_heif
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from skin_models.errors import ImageError
from skin_models.imaging.bars import inside_bars

Pixels = NDArray[np.uint8]
ImageSource = str | os.PathLike[str] | Image.Image | Pixels

pi_heif.register_heif_opener()

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "HEIF", "GIF")
SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .png .bmp .tif .tiff .webp .avif .heic .heif .gif .dcm .dicom".split()  # noqa: SIM905
)
MAX_MEGABYTES = 100
MAX_MEGAPIXELS = 120
MIN_SIDE = 32
WORKING_SIDE = 1024
LEAST_DRAFT = 700  # A JPEG decodes at a half, a quarter or an eighth, down to this side.
BAR_LAYERS = 3  # black bars on a white slide, and what reducing the image left of them
# Pillow would otherwise warn about the largest phone cameras' images.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(
    Image.MAX_IMAGE_PIXELS, MAX_MEGAPIXELS * 10**6
)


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
        return _to_pixels(source, crop, keep_bars)
    return _read_file(Path(source), name or Path(source).name, crop, keep_bars)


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


def _read_file(path: Path, name: str, crop: Crop | None, keep_bars: bool) -> Pixels:
    try:
        size = path.stat().st_size
        if size == 0:
            raise ImageError(f"{name} is empty.")
        check_file_size(size, name)
        with _opened(path, name) as image:
            _check_header(image, name)
            whole = image.size
            if not crop:
                image.draft(None, _reduced(whole, LEAST_DRAFT))
            drafted, pixels = image.size != whole, _to_pixels(image, crop, keep_bars)
        if drafted and max(pixels.shape) < LEAST_DRAFT:  # Bars took too much of the draft.
            return _read_file(path, name, Crop(0, 0, 1, 1), keep_bars)
        return pixels
    except FileNotFoundError:
        raise ImageError(f"{name} does not exist.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise ImageError(f"{name} cannot be opened: {error.strerror}.") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(name) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ImageError(f"{name} is damaged or cut off.") from error


def _opened(path: Path, name: str) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(path, formats=FORMATS)
    from skin_models.imaging.dicom import read_dicom  # Slow to import, and seldom needed.

    if image := read_dicom(path, name, lambda width, height: _check_size(width, height, name)):
        return image
    raise ImageError(
        f"{name} is not an image in a supported format "
        "(JPEG, PNG, BMP, TIFF, WebP, AVIF, HEIC, GIF or DICOM)."
    )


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


def _to_pixels(image: Image.Image, crop: Crop | None, keep_bars: bool) -> Pixels:
    image.load()  # Damage must show here, and not where a broken colour profile is forgiven.
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # It would copy any other image.
        image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        # On white, as a viewer shows it, so that hidden pixels never reach a model.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")

    def shown(part: Image.Image) -> Pixels:
        size = _reduced(part.size, WORKING_SIDE)
        if size != part.size:
            part = part.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        return np.array(_to_srgb(part, profile))

    pixels = shown(image)
    for _ in range(0 if keep_bars else BAR_LAYERS):
        box = inside_bars(pixels)
        if not box or min(box[2] - box[0], box[3] - box[1]) < MIN_SIDE:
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


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
        except (ImageCms.PyCMSError, OSError):
            pass  # Browsers ignore a profile that is broken or for another colour space.
    return image if image.mode == "RGB" else image.convert("RGB")

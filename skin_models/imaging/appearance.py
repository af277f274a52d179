"""What a viewer does to a file's stored pixels before it shows them."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageCms

SRGB_GAMMA = 1 / 2.2
WHITE_IS_ZERO = 0
# By EXIF orientation. Pillow's `exif_transpose` rewrites every tag, and fails on a mistyped one.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright(image: Image.Image) -> Image.Image:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError:  # The block is not EXIF at all.
        return image
    return image.transpose(TURNS[orientation]) if orientation in TURNS else image


def in_eight_bits(image: Image.Image, source: Image.Image) -> Image.Image:
    """Pillow leaves deep grey as it is stored, even where the TIFF `source` counts from white."""
    if not image.mode.startswith("I"):
        return image
    levels = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
    meaning = getattr(source, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation)
    return Image.fromarray(~levels if meaning == WHITE_IS_ZERO else levels)


def opaque(image: Image.Image) -> Image.Image:
    """RGB, CMYK or grey, laid on white so that no hidden pixel reaches a model."""
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode in ("RGB", "CMYK", "L") else image.convert("RGB")


def to_srgb(image: Image.Image, source: Image.Image) -> Image.Image:
    """By the colour profile of the `source` that it came from, or else by a PNG's gamma."""
    if profile := source.info.get("icc_profile"):
        try:
            stored = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, stored, srgb, outputMode="RGB") or image
        except (ImageCms.PyCMSError, OSError):
            pass  # Browsers ignore a profile that is broken or for another colour space.
    image = image if image.mode == "RGB" else image.convert("RGB")
    power = SRGB_GAMMA / (source.info.get("gamma") or SRGB_GAMMA)
    if "srgb" in source.info or abs(power - 1) < 0.05:
        return image
    return image.point(lambda level: round(255 * (level / 255) ** power))

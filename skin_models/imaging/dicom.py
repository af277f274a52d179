"""A DICOM file's first frame. Only the tags that describe its pixels are ever used."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import encaps, filereader, pixels, uid

from skin_models.errors import ImageError

JPEG = uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit


def read_dicom(path: Path, name: str, check_size: Callable[[int, int], None]) -> Image.Image | None:
    """None if the file is not DICOM."""
    if not pydicom.misc.is_dicom(path):
        return None
    unreadable = ImageError(
        f"{name} is a DICOM file whose picture is missing, damaged or stored in a way that "
        "cannot be read: export it as JPEG or PNG."
    )
    try:
        syntax = filereader.read_file_meta_info(path).TransferSyntaxUID
        if syntax.is_deflated:  # It would have to be inflated whole before its size was known.
            raise unreadable
        file = pydicom.dcmread(path, defer_size="1 MB")
        check_size(file.Columns, file.Rows)
        if file.PixelRepresentation:  # Signed values have no agreed black, and no camera has them.
            raise unreadable
        picture = (_adobe_jpeg(file) if syntax in JPEG else None) or _first_frame(file)
        optics = (file.get("OpticalPathSequence") or [file])[0]
        picture.info["icc_profile"] = file.get("ICCProfile") or optics.get("ICCProfile")
    except ImageError:
        raise
    except Exception:  # Its messages may quote a tag, so none is passed on.
        raise unreadable from None
    return picture


def _adobe_jpeg(file: pydicom.Dataset) -> Image.Image | None:
    """Pillow turns such a frame into RGB, and pydicom would then convert its colours again."""
    frame = encaps.get_frame(file.PixelData, 0, number_of_frames=file.get("NumberOfFrames") or 1)
    picture = Image.open(io.BytesIO(frame), formats=["JPEG"])
    return picture if "adobe_transform" in picture.info and picture.mode == "RGB" else None


def _first_frame(file: pydicom.Dataset) -> Image.Image:
    frame, bits = pixels.pixel_array(file, index=0), file.BitsStored
    if file.PhotometricInterpretation == "PALETTE COLOR":
        frame = pixels.apply_color_lut(frame, file)
        bits = 16 if frame.max() > 255 else 8  # Some writers put 8-bit colours in 16-bit words.
    image = (frame >> max(0, bits - 8)).astype(np.uint8)
    picture = Image.fromarray(~image if file.PhotometricInterpretation == "MONOCHROME1" else image)
    picture.info["bit_depth"] = bits
    return picture

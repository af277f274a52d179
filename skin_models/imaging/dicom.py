"""A DICOM file's first frame. Only the tags that describe its pixels are ever read."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import pixels

from skin_models.errors import ImageError


def read_dicom(path: Path, name: str, check_size: Callable[[int, int], None]) -> Image.Image | None:
    """None if the file is not DICOM."""
    if not pydicom.misc.is_dicom(path):
        return None
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        check_size(header.Columns, header.Rows)
        frame = pixels.pixel_array(path, index=0)
        bits = header.BitsStored
        if header.PhotometricInterpretation == "PALETTE COLOR":
            frame = pixels.apply_color_lut(frame, header)
            bits = 8 * frame.itemsize
        image = (frame.clip(0) >> max(0, bits - 8)).astype(np.uint8)
    except ImageError:
        raise
    except Exception:  # Its messages may quote a tag, so none is passed on.
        raise ImageError(
            f"{name} is a DICOM file whose picture is missing, damaged or compressed in a way that "
            "cannot be read: export it as JPEG or PNG."
        ) from None
    picture = Image.fromarray(
        ~image if header.PhotometricInterpretation == "MONOCHROME1" else image
    )
    picture.info["icc_profile"] = header.get("ICCProfile")
    return picture

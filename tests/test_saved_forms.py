"""One lesion, in the forms that cameras, archives and slides give it."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

import skin_models
from skin_models.errors import ImageError
from skin_models.imaging.reading import Crop, read_image
from tests.drawing import lesion, save

PIXELS = lesion(90, 120, centre=(0.3, 0.3))


def dicom(path, pixels, kind="RGB", bits=8, spoil=lambda file: None):
    file = Dataset()
    file.PatientName, file.SOPClassUID = "Secret^Name", uid.DermoscopicPhotographyImageStorage
    file.set_pixel_data(pixels, kind, bits)
    spoil(file)
    file.save_as(path, enforce_file_format=True)
    return path


def as_jpeg(file):
    Image.fromarray(PIXELS).save(encoded := io.BytesIO(), "JPEG", quality=95)
    file.PixelData, file.PhotometricInterpretation = (
        encapsulate([encoded.getvalue()]),
        "YBR_FULL_422",
    )
    file.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit


def test_dicom_gives_its_picture(tmp_path):
    path, grey = tmp_path / "IM0001", PIXELS[..., 1]
    assert (read_image(dicom(path, PIXELS)) == PIXELS).all()
    assert np.abs(read_image(dicom(path, PIXELS, spoil=as_jpeg)) - PIXELS.astype(int)).mean() < 3
    inverted = (255 - grey).astype(np.uint16) * 16
    assert (read_image(dicom(path, inverted, "MONOCHROME1", 12))[..., 0] == grey).all()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: delattr(file, "PixelData"), "picture is missing"),
        (lambda file: file.update({"Rows": 20000, "Columns": 20000}), "120 megapixels"),
    ],
)
def test_a_bad_dicom_file_is_named_without_its_tags(tmp_path, spoil, cause):
    with pytest.raises(ImageError, match=f"^scan.dcm .*{cause}") as caught:
        read_image(dicom(tmp_path / "scan.dcm", PIXELS, spoil=spoil))
    assert "Secret" not in str(caught.value)


@given(widths=st.tuples(*[st.integers(0, 150)] * 4), colour=st.sampled_from([0, 255]))
def test_bars_of_any_width_are_cut_off_exactly(widths, colour):
    framed = np.pad(PIXELS, (widths[:2], widths[2:], (0, 0)), constant_values=colour)
    assert np.array_equal(read_image(framed), PIXELS)
    assert np.array_equal(read_image(framed, keep_bars=True), framed)


def test_a_large_slide_gives_its_photograph_the_same_answer(tmp_path):
    photo = lesion(450, 600)
    boxed = np.pad(photo, ((60, 60), (0, 0), (0, 0)))
    slide = np.pad(boxed, ((500, 611), (1201, 1200), (0, 0)), constant_values=255)
    result = skin_models.analyse(save(tmp_path / "slide.jpg", slide, quality=97, subsampling=0))
    assert result.image.shape == pytest.approx(photo.shape, abs=3)
    assert result.evenly == pytest.approx(skin_models.analyse(photo).evenly, abs=0.05)


@pytest.mark.parametrize("radius", [0.45, 0.5, 0.55, 0.7])
def test_a_dermatoscopes_dark_circle_is_left_alone(radius):
    y, x = np.indices((300, 400))
    circled = lesion() * (np.hypot(y - 149.5, x - 199.5) < 300 * radius)[..., None]
    assert np.array_equal(read_image(circled), circled)


def test_a_crop_keeps_the_full_resolution_and_stays_inside(tmp_path):
    large = lesion(1500, 2000)
    path = save(tmp_path / "large.bmp", large)
    assert np.array_equal(
        read_image(path, crop=Crop(0.25, 0.5, 0.5, 0.75)), large[750:1125, 500:1000]
    )
    for crop, cause in (
        (Crop(0.5, 0, 0.4, 1), "not within"),
        (Crop(0, 0, 0.01, 0.01), "too small"),
    ):
        with pytest.raises(ImageError, match=cause):
            read_image(path, crop=crop)


@given(
    kind=st.sampled_from(["JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF", "GIF"]),
    place=st.floats(0, 1),
    cut=st.booleans(),
)
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_read_or_named_but_never_crashes(tmp_path_factory, kind, place, cut):
    path = save(tmp_path_factory.mktemp("damaged") / "file", PIXELS, format=kind)
    content = path.read_bytes()
    at = int(place**4 * len(content))  # Headers are short, and matter most.
    path.write_bytes(content[:at] + (b"" if cut else b"\xff\x00\xff" + content[at + 3 :]))
    try:
        found = read_image(path).dtype == np.uint8
    except ImageError as error:
        found = str(error).startswith("file ")
    assert found

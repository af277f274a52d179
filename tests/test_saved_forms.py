"""One lesion, in the forms that cameras, archives and slides give it."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo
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


def as_jpeg(file, marker=b""):
    Image.fromarray(PIXELS).save(encoded := io.BytesIO(), "JPEG", quality=95, extra=marker)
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


def test_a_jpeg_from_adobe_keeps_its_colours_inside_dicom(tmp_path):
    marker = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x01"
    path = dicom(tmp_path / "scan.dcm", PIXELS, spoil=lambda file: as_jpeg(file, marker))
    assert np.abs(read_image(path) - PIXELS.astype(int)).mean() < 3


@pytest.mark.parametrize("suffix", [".png", ".tif", ".dcm"])
def test_sixteen_bits_that_are_not_all_used_are_named(tmp_path, suffix):
    def written(pixels):
        path = tmp_path / f"deep{suffix}"
        dicom(path, pixels, bits=16) if suffix == ".dcm" else cv2.imwrite(path, pixels[..., ::-1])
        return path

    assert np.array_equal(read_image(written(PIXELS.astype(np.uint16) << 8)), PIXELS)
    with pytest.raises(ImageError, match="at most 14 of its 16 bits"):
        read_image(written(PIXELS.astype(np.uint16) << 6))


def test_a_deep_tiff_that_counts_from_white_is_no_negative(tmp_path):
    grey, from_white = PIXELS[..., 1], {ExifTags.Base.PhotometricInterpretation: 0}
    deep = Image.fromarray(~(grey.astype(np.uint16) * 257))
    deep.save(path := tmp_path / "scan.tif", tiffinfo=from_white)
    assert np.array_equal(read_image(path)[..., 0], grey)


def test_a_long_edit_history_in_a_png_is_no_damage(tmp_path):
    history = PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<rdf:li>edit</rdf:li>" * 200_000, zip=True)
    assert np.array_equal(read_image(save(tmp_path / "a.png", PIXELS, pnginfo=history)), PIXELS)


def test_a_tiffs_thumbnail_is_never_taken_for_its_photograph(tmp_path):
    thumbnail, photograph = Image.fromarray(PIXELS[::2, ::2]), Image.fromarray(PIXELS)
    photograph.encoderinfo = {"tiffinfo": {}}
    as_thumbnail = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    thumbnail.save(path := tmp_path / "scan.tif", append_images=[photograph], **as_thumbnail)
    assert np.array_equal(read_image(path), PIXELS)
    thumbnail.save(path, **as_thumbnail)
    with pytest.raises(ImageError, match="Only a preview"):
        read_image(path)
    photograph.save(path, description="ImageJ=1.54\nimages=3\nchannels=3")
    with pytest.raises(ImageError, match="save it as RGB"):
        read_image(path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.update({"PixelRepresentation": 1}), "cannot be read"),
        (lambda file: delattr(file, "PixelData"), "picture is missing"),
        (lambda file: file.update({"Rows": 20000, "Columns": 20000}), "120 megapixels"),
    ],
)
def test_a_bad_dicom_file_is_named_without_its_tags(tmp_path, spoil, cause):
    with pytest.raises(ImageError, match=f"^scan.dcm .*{cause}") as caught:
        read_image(dicom(tmp_path / "scan.dcm", PIXELS, spoil=spoil))
    assert "Secret" not in str(caught.value)


@given(widths=st.tuples(*[st.integers(0, 150)] * 4), colour=st.sampled_from([0, 16, 255]))
def test_bars_of_any_width_are_cut_off_exactly(widths, colour):
    framed = np.pad(PIXELS, (widths[:2], widths[2:], (0, 0)), constant_values=colour)
    assert np.array_equal(read_image(framed), PIXELS)
    assert np.array_equal(read_image(framed, keep_bars=True), framed)


@pytest.mark.parametrize(("colour", "rim"), [(0, 25), (255, 250), (255, 225)])
def test_bars_are_told_from_a_photographs_own_shadow_or_glare(colour, rim):
    y, x = np.indices(PIXELS.shape[:2])
    photo = np.where((np.hypot(y - 44.5, x - 59.5) < 42)[..., None], PIXELS, rim)
    framed = np.pad(photo, ((30, 9), (200, 70), (0, 0)), constant_values=colour)
    assert np.array_equal(read_image(framed), photo)


def test_a_photograph_is_found_on_a_scanned_page():
    page = np.pad(PIXELS, ((100, 600), (200, 240), (0, 0)), constant_values=255)
    assert np.array_equal(read_image(page), PIXELS)


def test_a_large_slide_gives_its_photograph_the_same_answer(tmp_path):
    photo = lesion(450, 600)
    boxed = np.pad(photo, ((60, 60), (0, 0), (0, 0)))
    slide = np.pad(boxed, ((500, 611), (1201, 1200), (0, 0)), constant_values=255)
    result = skin_models.analyse(save(tmp_path / "slide.jpg", slide, quality=97, subsampling=0))
    assert result.image.shape == pytest.approx(photo.shape, abs=3)
    assert result.evenly == pytest.approx(skin_models.analyse(photo).evenly, abs=0.05)


@pytest.mark.parametrize("radius", [0.45, 0.5, 0.55, 0.7])
@pytest.mark.parametrize(("surround", "bars"), [(0, 0), (5, 0), (0, 16), (0, 255)])
def test_a_dermatoscopes_circle_stays_whole_with_or_without_bars(radius, surround, bars):
    y, x = np.indices((300, 400))
    circle = np.hypot(y - 149.5, x - 199.5) < 300 * radius
    photo = np.where(circle[..., None], lesion(), surround)
    boxed = photo[np.ix_(circle.any(1), circle.any(0))]
    slide = np.pad(photo, ((70, 80), (210, 190), (0, 0)), constant_values=bars)
    assert np.array_equal(read_image(photo), boxed)
    assert np.array_equal(read_image(slide), boxed)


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

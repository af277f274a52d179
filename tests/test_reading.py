import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from skin_models.errors import ImageError
from skin_models.imaging import reading
from skin_models.imaging.reading import read_image
from tests.drawing import lesion, save

PIXELS = lesion(90, 120, centre=(0.3, 0.3))


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "JPEG", "WEBP", "AVIF", "GIF"])
def test_every_format_gives_the_same_picture_whatever_its_name(tmp_path, kind):
    path = save(tmp_path / "lésion 1.JPG", PIXELS, format=kind)
    assert difference(read_image(path), PIXELS) <= (0 if kind in ("PNG", "BMP", "TIFF") else 4)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"turned{suffix}", np.rot90(PIXELS, turns), exif=exif)
    assert difference(read_image(path), PIXELS) < 4


def test_broken_exif_tags_do_not_cost_the_picture(tmp_path):
    turned, resolution_as_text = (0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")
    tags = b"".join(struct.pack("<HHI4s", *tag) for tag in (turned, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    assert difference(read_image(save(tmp_path / "a.jpg", np.rot90(PIXELS), exif=exif)), PIXELS) < 4
    assert difference(read_image(save(tmp_path / "b.png", PIXELS, exif=b"gibberish")), PIXELS) == 0


@pytest.mark.parametrize("gamma", [1, 1.8, 2.2])
def test_a_pngs_gamma_is_applied(tmp_path, gamma):
    chunks = PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", round(1e5 / gamma)))
    stored = np.rint(255 * (PIXELS / 255) ** (2.2 / gamma)).astype(np.uint8)
    assert difference(read_image(save(tmp_path / "old.png", stored, pnginfo=chunks)), PIXELS) < 1


def test_a_heic_file_comes_out_upright():
    # pi-heif cannot write. The file is PIXELS lying on its side, with a note to turn it back.
    assert difference(read_image(Path(__file__).with_name("turned.heic")), PIXELS) < 3


def test_hidden_pixels_are_replaced(tmp_path):
    alpha = np.full((90, 120, 1), 255, np.uint8)
    alpha[20:45, 30:60] = 0
    pixels = read_image(save(tmp_path / "cut.png", np.dstack([PIXELS, alpha])))
    assert (pixels[20:45, 30:60] == 255).all()
    assert (pixels[45:] == PIXELS[45:]).all()


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    grey = PIXELS[..., 0]
    pixels = read_image(save(tmp_path / "deep.png", grey.astype(np.uint16) * 257))
    assert (pixels == grey[..., None]).all()


def test_cmyk_comes_back_in_its_colours(tmp_path):
    Image.fromarray(PIXELS).convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    assert difference(read_image(tmp_path / "print.jpg"), PIXELS) < 3


def test_an_embedded_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    path = save(tmp_path / "profiled.png", PIXELS[..., ::-1], icc_profile=swapped)
    assert difference(read_image(path), PIXELS) < 1


def test_a_damaged_file_with_a_profile_is_refused(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    path = save(tmp_path / "bad.png", PIXELS, icc_profile=srgb, exif=Image.Exif().tobytes())
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + b"\xff" * 400 + content[middle + 400 :])
    with pytest.raises(ImageError, match="is damaged"):
        read_image(path)


def test_a_large_image_is_reduced_with_its_shape(tmp_path):
    large = np.zeros((2000, 3000, 3), np.uint8)
    assert read_image(save(tmp_path / "large.png", large)).shape == (683, 1024, 3)
    assert read_image(save(tmp_path / "large.jpg", large)).shape == (500, 750, 3)


def test_arrays_and_pil_images_are_read_like_files():
    assert (read_image(PIXELS) == PIXELS).all()
    assert (read_image(Image.fromarray(PIXELS)) == PIXELS).all()
    with pytest.raises(ImageError, match="must be uint8"):
        read_image(PIXELS / 255)


def test_a_pil_image_whose_file_is_cut_off_is_named(tmp_path):
    path = save(tmp_path / "cut.png", PIXELS)
    path.write_bytes(path.read_bytes()[:1200])
    with Image.open(path) as image, pytest.raises(ImageError, match="The image is damaged"):
        read_image(image)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("notes"), "is not an image"),
        (lambda path: path.write_bytes(save(path, PIXELS).read_bytes()[:1200]), "is damaged"),
        (lambda path: save(path, PIXELS[:8, :8]), "is too small"),
        (lambda path: save(path, np.zeros((40, 4000), np.uint8)), "is too narrow"),
        (lambda path: save(path, np.zeros((40, 40), np.float32), format="TIFF"), "has floating"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "bad.jpg")
    with pytest.raises(ImageError, match=f"^bad.jpg {cause}"):
        read_image(tmp_path / "bad.jpg")


@pytest.mark.parametrize("limit", ["MAX_MEGABYTES", "MAX_MEGAPIXELS"])
def test_limits_are_checked_before_decoding(image_file, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 0)
    monkeypatch.setattr(reading, "_to_pixels", lambda *_: pytest.fail("decoded"))
    with pytest.raises(ImageError, match="larger than the limit"):
        read_image(image_file)

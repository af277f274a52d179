import cv2
import numpy as np
import pytest

import skin_models
from skin_models.analysis.measurements import measure, measurement_view
from skin_models.analysis.specimen import Specimen
from skin_models.data.datasets import open_dataset
from skin_models.data.splits import Case
from skin_models.errors import DatasetError
from skin_models.imaging.shapes import largest_region
from skin_models.models.card import HelperCard
from skin_models.models.helpers import Outliner
from skin_models.models.weights import helper_card, shared_helper
from skin_models.training import outline
from skin_models.training.outline import dice_of, find_masks
from tests.drawing import BLUE, RED, class_folders, lesion, save

FLAT = np.full((450, 600, 3), 120, np.uint8)
Y, X = np.indices((450, 600))


def turned(degrees):
    angle = np.radians(degrees)
    x, y = X - 300, Y - 225
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def test_a_disc():
    found = measure(FLAT, np.hypot(*turned(0)) <= 100, width_mm=30)
    assert (found.diameter, found.longest_diameter) == pytest.approx((10, 10), rel=0.01)
    assert found.area == pytest.approx(25 * np.pi, rel=0.005)
    assert (found.roundness, found.border_irregularity) == pytest.approx((1, 1), abs=0.01)
    assert max(found.asymmetry) < 0.01
    assert found.colour_variation < 1e-3
    assert (found.unit, found.cut_off) == ("mm", False)


@pytest.mark.parametrize("degrees", [0, 20, 45, 110])
def test_known_shapes_at_any_angle(degrees):
    x, y = turned(degrees)
    oblong = measure(FLAT, (abs(x) < 150) & (abs(y) < 50))
    assert oblong.roundness == pytest.approx(np.sqrt(4 * np.pi * 30000) / 800, abs=0.015)
    assert oblong.longest_diameter == pytest.approx(np.hypot(300, 100), rel=0.015)
    assert max(oblong.asymmetry) < 0.02
    # Mirrored about its centroid, a triangle keeps two thirds of itself.
    triangle = measure(FLAT, (x < 150) & (abs(y) < (x + 150) / 4))
    assert triangle.asymmetry == pytest.approx((0, 1 / 3), abs=0.015)
    cross = measure(FLAT, (np.maximum(abs(x), abs(y)) < 180) & (np.minimum(abs(x), abs(y)) < 60))
    assert cross.border_irregularity == pytest.approx(12 / (4 + 4 * np.sqrt(2)), abs=0.025)


def test_colour_variation_is_taken_inside_the_lesion_alone():
    disc, image = np.hypot(*turned(0)) <= 100, FLAT.copy()
    image[:, 300:], image[~disc] = 160, 0
    assert measure(image, disc).colour_variation == pytest.approx(20, abs=0.1)


def test_the_view_says_when_there_is_no_lesion_or_only_a_part():
    assert "No lesion could be outlined" in measurement_view(FLAT, X < 0).reading
    assert "runs off the picture" in measurement_view(FLAT, np.hypot(X, Y) < 200).reading
    with pytest.raises(skin_models.SkinModelsError, match="width must be above 0"):
        measure(FLAT, X < 9, width_mm=-1)


def test_specks_and_holes_are_no_part_of_an_outline():
    radius = np.hypot(*turned(0))
    ring = (radius <= 100) & (radius > 30) | (np.hypot(X - 30, Y - 30) < 10)
    assert (largest_region(ring) == (radius <= 100)).all()


@pytest.mark.parametrize(
    ("shape", "centre"), [((400, 300), (0.65, 0.4)), ((300, 900), (0.4, 0.55))]
)
def test_the_outline_lies_on_the_lesion_at_any_aspect_ratio(shape, centre):
    image = lesion(*shape, centre)
    found, drawn = Specimen(image).outline, cv2.blur(image[..., 2], (5, 5)) < 125
    assert (found & drawn).sum() / (found | drawn).sum() > 0.75


def test_the_shipped_outlines_match_their_card(ham10000):
    cases = open_dataset(ham10000).split("test")[::4]
    found = dice_of(shared_helper(Outliner), cases, find_masks(ham10000, cases))
    assert found["from"] < helper_card(Outliner).scores["test"]["Dice"] < found["to"]


def test_a_mask_belongs_to_one_image_where_names_repeat(tmp_path):
    cases = [Case(save(tmp_path / name / "0.png", FLAT), name) for name in ("mel", "nv")]
    masks = [save(tmp_path / "masks" / name / "0.png", FLAT) for name in ("mel", "nv")]
    assert list(find_masks(tmp_path, cases).values()) == masks
    masks[0].unlink()
    with pytest.raises(DatasetError, match="fits 2 images"):
        find_masks(tmp_path, cases)


def test_outlines_can_be_trained_from_masks(tmp_path, command, monkeypatch):
    # Random starting weights cannot be left frozen, and a small side keeps it short.
    thawed = outline.STAGE.model_copy(update={"frozen_layers": 0, "epochs": 120})
    monkeypatch.setattr(outline, "STAGE", thawed)
    monkeypatch.setattr(Outliner, "side", 48)
    folder = class_folders(tmp_path / "data", {"red": RED, "blue": BLUE}, count=6)
    how = ("--model", "outline", "--starting-weights", "random", "--out", tmp_path / "run")
    assert "No training image has a mask" in command("train", folder, *how).err
    for path in list(folder.rglob("*.png")):
        inside = cv2.imread(str(path))[..., 1] < 125
        save(folder / "masks" / f"{path.stem}_segmentation.png", inside.astype(np.uint8))
    assert "masks are all dark" in command("train", folder, *how).err
    for path in (folder / "masks").iterdir():
        cv2.imwrite(path, cv2.imread(path) * 255)
    assert command("train", folder, *how).status == 0
    card = HelperCard.model_validate_json((tmp_path / "run" / "card.json").read_bytes())
    assert card.scores["test"]["Dice"] > 0.6

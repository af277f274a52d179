import csv

import cv2
import numpy as np
import pytest
from skimage import data

import skin_models
from skin_models.analysis.specimen import UNGATED, Specimen
from skin_models.data.datasets import open_dataset
from skin_models.data.drawings import DRAWINGS, surface
from skin_models.imaging.quality import quality_warnings
from skin_models.imaging.reading import read_image
from skin_models.models import weights
from skin_models.training import gate
from skin_models.training.progress import Watcher
from skin_models.training.run import train
from tests.drawing import BLUE, BROWN, RED, class_folders, lesion, save
from tests.plans import short_plan

pytestmark = pytest.mark.usefixtures("strict_gate")
BLANK = np.full((300, 400, 3), (222, 175, 165), np.uint8)


def with_vignette(image):
    y, x = np.indices(image.shape[:2])
    return image * (np.hypot(y - y.mean(), x - x.mean()) < 0.55 * len(image))[..., None]


def test_dermoscopy_is_accepted_even_with_a_vignette_or_in_grey(ham10000):
    images = [read_image(case.path) for case in open_dataset(ham10000).split("test")[::12]]
    for change, most in ((np.copy, 1), (with_vignette, 4), (lambda x: x[..., [1, 1, 1]], 2)):
        assert sum(Specimen(change(image)).looks != "dermoscopy" for image in images) <= most


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "camera", "text", "colorwheel"])
def test_other_photographs_are_refused(name):
    with pytest.raises(skin_models.NotDermoscopyError, match=r"This looks like .*, not dermoscopy"):
        skin_models.analyse(getattr(data, name)())


@pytest.mark.parametrize("draw", DRAWINGS)
def test_drawings_that_it_has_not_seen_are_refused(draw):
    random = np.random.default_rng(2027)
    assert "dermoscopy" not in {Specimen(draw(random)).looks for _ in range(20)}


def test_plain_surfaces_are_refused():
    random = np.random.default_rng(2027)
    pictures = [np.dstack([getattr(data, name)()] * 3) for name in ("brick", "grass", "gravel")]
    surfaces = [surface(picture, random) for picture in pictures * 7]
    assert "dermoscopy" not in {Specimen(image).looks for image in surfaces}


def test_an_answer_that_got_past_the_gate_says_how():
    assert "classified anyway" in skin_models.analyse(BLANK, force=True).notices[0]
    assert (
        "is synthetic, so it skipped" in skin_models.analyse(BLANK, origin="synthetic").notices[0]
    )
    assert "is edited, so it skipped" in skin_models.analyse(BLANK, origin="edited").notices[0]


def test_the_commands_refuse_unless_forced(tmp_path, command):
    path = save(tmp_path / "blank.png", BLANK)
    refused = command("predict", path)
    (row,) = csv.DictReader(refused.out.splitlines())
    assert (refused.status, row["status"], row["MEL"], row["top"]) == (0, "not_dermoscopy", "", "")
    assert "a blank frame" in row["message"]
    (row,) = csv.DictReader(command("predict", path, "--force").out.splitlines())
    assert (row["status"], "classified anyway" in row["message"]) == ("ok", True)
    assert "a blank frame" in command("explain", path, "--out", tmp_path / "out").out
    saved = {file.stem.split("-")[0] for file in (tmp_path / "out").iterdir()}
    assert saved == {"wavelets", "spectrum", "phase"}


def test_a_model_of_other_pictures_is_not_gated_and_says_so(two_colours, tmp_path):
    dataset = open_dataset(two_colours)
    assert not train(dataset, short_plan(dataset, "lstm-cnn"), tmp_path, Watcher()).gated
    assert UNGATED in skin_models.analyse(lesion(), tmp_path).notices


def glaring(image):
    return cv2.circle(image.copy(), (200, 150), 30, (255, 255, 255), -1)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 4), "blurred"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 12), "blurred"),
        (lambda image: image[..., [1, 1, 1]], "grey"),
        (glaring, "Glare"),
        (lambda image: image[::3, ::3], "only 134 × 100 pixels"),
        (with_vignette, None),
        (lambda image: np.pad(image, ((40, 40), (0, 0), (0, 0)), constant_values=255), None),
    ],
)
def test_each_fault_gets_its_own_warning_and_no_other(spoil, word):
    grain = np.random.default_rng(0).normal(0, 6, (300, 400, 1))
    clean = (lesion() + grain).clip(0, 255).astype(np.uint8)
    assert quality_warnings(clean) == []
    assert [word in line for line in quality_warnings(spoil(clean))] == [True] * bool(word)


def test_a_trained_gate_can_take_the_shipped_ones_place(tmp_path, command, monkeypatch):
    colours = BROWN, RED, BLUE, (0, 200, 0), (250, 250, 0)
    folder = class_folders(tmp_path / "data", dict(zip(gate.COPIES, colours, strict=True)), 14)
    monkeypatch.setattr(gate, "DRAWN", 4)
    monkeypatch.setattr(gate, "COPIES", dict.fromkeys(gate.COPIES, 0) | {"skin": 1})
    how = ("--model", "gate", "--starting-weights", "random", "--out", tmp_path / "gate")
    assert "accepted" in command("train", folder, *how).out
    monkeypatch.setattr(weights, "SHIPPED_FOLDER", tmp_path)
    assert Specimen(lesion(48, 64, seed=50)).looks == "dermoscopy"
    assert Specimen(lesion(48, 64, colour=BLUE, seed=50)).looks != "dermoscopy"
    assert "already holds" in command("train", folder, *how).err

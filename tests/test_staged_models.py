"""Fusion + BOA and DVFNet from end to end, on weights trained here."""

import pytest
import torch

import skin_models
from skin_models.imaging.colour import to_batch
from skin_models.imaging.framing import to_square
from tests.drawing import BLUE, RED, lesion

OWN_VIEWS = {
    "fusion-boa": {"backbone-grad-cams", "butterflies", "classifiers"},
    "dvfnet": {"diffusion", "hog", "kept-features"},
}


@pytest.fixture(params=OWN_VIEWS)
def model(request):
    return request.param


def assert_tells_apart(run, colours):
    for name, colour in colours.items():
        assert skin_models.analyse(lesion(48, 64, colour=colour, seed=999), run).top == name


def test_the_full_recipe_learns_and_needs_both_branches(small_run, model):
    assert_tells_apart(small_run(model), {"red": RED, "blue": BLUE})
    network = skin_models.load(small_run(model))
    square = to_square(lesion(48, 64, colour=RED), network.options.side)
    images = to_batch(torch.from_numpy(square)[None])
    for branch in network.branches:
        assert (network(images, branch) - network(images)).abs().max() > 1e-3


def test_explain_draws_every_view(small_run, model, image_file, tmp_path, command):
    how = ("--model", small_run(model), "--out", tmp_path)
    assert command("explain", image_file, *how).status == 0
    drawn = {path.stem for path in tmp_path.iterdir()}
    assert {"grad-cam", "activations", *OWN_VIEWS[model]} <= drawn

import numpy as np
import pytest
import torch
from torch.nn import functional

from skin_models.analysis.deletion import deletion_view
from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.analysis.zones import Zones
from skin_models.models.weights import load_trained
from skin_models.render.wording import heat_note
from tests.drawing import lesion

Y, X = np.indices((300, 400))
RADIUS = np.hypot(Y - 150, X - 200)


def cell(row, column):
    cells = np.zeros((7, 7), np.float32)
    cells[row, column] = 1
    return cells


def test_heat_is_told_apart_by_where_it_lies():
    zones = Zones(lesion(), RADIUS < 60)
    assert zones.shares(cell(3, 3)).lesion > 0.9
    assert zones.shares(np.zeros((7, 7), np.float32)) is None
    even = zones.shares(np.ones((7, 7), np.float32))
    assert even.lesion == pytest.approx(np.pi * 60**2 / 120_000, abs=0.005)
    assert not even.on_the_frame
    assert "reading the camera" in heat_note(zones.shares(cell(0, 3)))
    assert "can be a real clue" in heat_note(zones.shares(cell(1, 1)))


def test_a_vignette_is_frame_but_a_lesion_at_the_edge_is_not():
    dark_circle = lesion() * (RADIUS < 150)[..., None]
    assert Zones(dark_circle, RADIUS < 60).shares(cell(1, 1)).on_the_frame
    assert not Zones(lesion(), Y < 90).shares(cell(0, 3)).on_the_frame


def test_deletion_tells_a_faithful_map_from_a_misleading_one():
    def darkness(inputs, without):
        dark = (inputs[:, :1] < 0.6 * inputs[:, :1].median()).float()
        return {"top": functional.avg_pool2d(dark, 32).expand(-1, 1280, -1, -1)}

    trained = load_trained("wave-efficientnet")
    trained.model.trunk = darkness
    trained.model.classifier.weight.data.zero_()[0] = 0.04
    faithful = Analysis(Specimen(lesion()), trained, force=True).deletion_view("MEL").curve
    assert faithful.y[0] == faithful.baseline[1][0] > 80
    assert faithful.y[2] < 40 < faithful.baseline[1][2]
    at_the_edge = np.pad(np.zeros((5, 5), np.float32), 1, constant_values=1)
    assert deletion_view(trained.model, lesion(), RADIUS < 60, "MEL", at_the_edge).curve.y[2] > 80


def test_randomising_the_weights_changes_the_map(model_id):
    trained, specimen = load_trained(model_id), Specimen(lesion(centre=(0.4, 0.6)))
    before = Analysis(specimen, trained)
    label, heat = before.top, before.grad_cam()
    torch.manual_seed(0)
    for parameter in trained.model.parameters():
        if parameter.ndim > 1:
            shuffled = parameter.data.flatten()[torch.randperm(parameter.numel())]
            parameter.data.copy_(shuffled.view(parameter.shape))
    assert np.abs(Analysis(specimen, trained).grad_cam(label) - heat).max() > 0.4

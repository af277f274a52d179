import numpy as np
import pytest
import torch
from torch.nn import functional

import skin_models
from skin_models.models.dual_auto_elm import DualAutoElm, Selu
from skin_models.models.elm import ExtremeLearningMachine
from skin_models.models.registry import MODELS
from skin_models.models.wave_efficientnet import LAYERS_BEFORE_LEVEL_2, WaveEfficientNet


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def elm_problem():
    features = 3 * torch.randn(400, 21)
    return ExtremeLearningMachine(21, 30, 3), features, features[:, :3].argmax(1)


@pytest.mark.parametrize("ridge", [0, 0.01])
def test_the_elm_is_the_least_squares_solution(ridge):
    elm, features, labels = elm_problem()
    batches = zip(features.split(64), labels.split(64), strict=True)
    elm.fit(batches, [(features, labels)], [ridge])
    design = np.column_stack([elm.hidden(features).double(), np.ones(400)])
    penalised = np.vstack([design, np.sqrt(ridge * 400) * np.eye(31)])
    targets = np.vstack([np.eye(3)[labels], np.zeros((31, 3))])
    solution = np.linalg.lstsq(penalised, targets)[0]
    np.testing.assert_allclose(elm(features).detach(), design @ solution, atol=1e-4)


def test_the_elm_chooses_its_ridge_on_val():
    elm, features, labels = elm_problem()
    elm.fit([(features[:32], labels[:32])], [(features[32:], labels[32:])], [0, 0.01, 1000])
    assert float(elm.ridge) == pytest.approx(0.01)


def test_the_elms_random_layer_is_restored_from_its_sign_bits():
    elm, features, _ = elm_problem()
    other = ExtremeLearningMachine(21, 30, 3)
    other.load_state_dict(elm.state_dict())
    assert elm.state_dict()["sign_bits"].shape == (30, 3)
    assert "hidden_weight" not in elm.state_dict()
    torch.testing.assert_close(other(features), elm(features))


def test_our_selu_and_its_gradient_are_torchs():
    x = torch.linspace(-8, 8, 200, requires_grad=True)
    ours, theirs = Selu()(x), functional.selu(x)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))


@pytest.mark.parametrize(("side", "count"), [(28, 1568), (64, 8192)])
def test_dual_auto_elm_has_the_papers_feature_counts(side, count):
    model = DualAutoElm.build("ab", {"side": side})
    assert model.elm.hidden_weight.shape == (64, count)
    assert model(torch.rand(2, 3, side, side)).shape == (2, 2)


def test_without_its_wavelets_the_trunk_is_timms_efficientnet():
    model, images = skin_models.load("wave-efficientnet"), torch.rand(1, 3, 224, 224)
    published = model.backbone.pretrained_cfg
    mean, spread = torch.tensor([published["mean"], published["std"]])[..., None, None]
    expected = model.backbone.forward_features((images - mean) / spread)
    torch.testing.assert_close(model.trunk(images, "wavelets")["top"], expected)


def test_the_layers_that_full_freezes_end_where_level_2_joins():
    model = WaveEfficientNet.build("ab", {})
    assert model.pretrained_layers()[LAYERS_BEFORE_LEVEL_2] is model.backbone.blocks[2][0].conv_pw


@pytest.mark.parametrize("fusion", ["add", "weighted", "attention", "concatenate"])
def test_every_fusion_learns_at_every_level(fusion):
    model = WaveEfficientNet.build("ab", {"levels": (1, 2, 3, 4), "fusion": fusion})
    model(torch.rand(4, 3, 64, 64)).square().sum().backward()
    assert all(join.project.weight.grad.abs().sum() > 0 for join in model.fusions.values())


def test_time_distributed_convolution_keeps_the_steps_apart():
    model = MODELS["lstm-cnn"].build("ab", {"convolution": "time-distributed"})
    states = torch.randn(1, 2 * model.options.hidden, 20, 20)
    nudged = states.clone()
    nudged[0, :, 3, 7] += 1
    changed = (model.cnn(states) - model.cnn(nudged))[0].abs().sum(0)
    assert changed.nonzero().tolist() == [[3, 7]]

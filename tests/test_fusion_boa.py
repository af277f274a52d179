import numpy as np
import pytest
import torch

import skin_models
from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.models import ten_classifiers
from skin_models.models.backbones import ShuffleNet, ShuffleUnit, Xception, shuffle_channels
from skin_models.models.butterflies import FEATURE_CHARGE, butterfly_search, held_out_cost
from skin_models.models.ten_classifiers import NAMES, NETWORKS, TenClassifiers
from skin_models.models.weights import load_trained
from tests.drawing import RED, lesion

INFORMATIVE, FEATURES = 12, 60


@pytest.fixture
def run(small_run):
    return small_run("fusion-boa")


def problem(rows, classes=3):
    """Each of the first features leans towards one class. The rest are noise."""
    labels = torch.arange(rows) % classes
    table = torch.randn(rows, FEATURES)
    table[:, :INFORMATIVE] += 0.9 * (torch.arange(INFORMATIVE) % classes == labels[:, None])
    return table - table.mean(0), labels


@pytest.mark.parametrize("seed", range(5))
def test_the_search_beats_random_subsets_of_the_same_size_on_fresh_rows(seed):
    torch.manual_seed(seed)
    rows = problem(300)
    *_, search = butterfly_search(held_out_cost(rows, problem(600)), FEATURES, 10, 100)
    fresh_cost = held_out_cost(rows, problem(3000))
    rivals = [search.kept[torch.randperm(FEATURES)] for _ in range(100)]
    assert fresh_cost(search.kept) < np.mean([fresh_cost(rival) for rival in rivals]) - 0.01
    assert search.kept[:INFORMATIVE].float().mean() > search.kept[INFORMATIVE:].float().mean()
    assert (search.best_costs.diff() <= 0).all()
    assert search.best_costs[-1] < search.best_costs[0]


def test_the_cost_is_a_ridge_classifiers_balanced_error_plus_the_charge():
    from sklearn.linear_model import Ridge
    from sklearn.metrics import balanced_accuracy_score

    torch.manual_seed(0)
    (rows, labels), (held_rows, held_labels) = problem(300), problem(200)
    held_labels[:70] = 0
    kept = torch.arange(FEATURES) % 4 == 0
    ridge = Ridge(alpha=300, fit_intercept=False).fit(rows[:, kept], np.eye(3)[labels])
    error = 1 - balanced_accuracy_score(held_labels, ridge.predict(held_rows[:, kept]).argmax(1))
    cost = held_out_cost((rows, labels), (held_rows, held_labels))
    assert cost(kept) == pytest.approx(error + FEATURE_CHARGE / 4, abs=1e-5)
    assert cost(torch.arange(FEATURES) < INFORMATIVE) > 1


@pytest.mark.parametrize("classes", [2, 3])
def test_each_stored_network_answers_as_scikit_learn_fitted_it(classes, monkeypatch):
    torch.manual_seed(0)
    fitted = ten_classifiers.estimators(0)
    monkeypatch.setattr(ten_classifiers, "estimators", lambda seed: fitted)
    ten, val = TenClassifiers(FEATURES, classes), problem(90, classes)
    kept = torch.arange(FEATURES) < 20
    ten.fit(problem(900, classes), val, kept)
    assert len(fitted) == len(ten.val_scores) == 10
    assert ten.val_scores.min() > 1 / classes
    for index, name in enumerate(NETWORKS):
        ten.val_scores.copy_(torch.eye(10)[index] + 2 * torch.eye(10)[-1])
        assert NAMES[ten.chosen] == name
        expected = fitted[name].predict_proba(val[0][:, kept].numpy())
        np.testing.assert_allclose(ten(val[0]).softmax(1).detach(), expected, atol=1e-5)


def test_our_pass_through_xception_is_timms(run):
    network, images = skin_models.load(run).xception, torch.randn(1, 3, 96, 96)
    torch.testing.assert_close(network.trunk(images)["top"], network.body.forward_features(images))


@pytest.mark.parametrize(("side", "grid"), [(160, 5), (256, 8), (299, 10)])
def test_the_backbones_give_the_papers_features_on_one_grid(side, grid):
    images = torch.rand(1, 3, side, side)
    assert Xception("ab", 0).eval().features(images)["top"].shape == (1, 2048, grid, grid)
    assert ShuffleNet("ab").eval().features(images)["top"].shape == (1, 544, grid, grid)


def test_the_shuffle_carries_one_group_to_all_four():
    torch.manual_seed(0)
    unit, x = ShuffleUnit(64, 64).eval(), 5 + torch.rand(1, 64, 4, 4)
    assert torch.equal(shuffle_channels(x), torch.channel_shuffle(x, 4))
    nudged = x.clone()
    nudged[0, :16] += 1
    assert ((unit(x) - unit(nudged)).abs().reshape(4, -1).amax(1) > 1e-4).all()


def test_dropped_features_have_no_say(run):
    model = skin_models.load(run)
    fused = model.features(torch.rand(1, 3, 160, 160))["fused"]
    changed = fused + 5 * ~model.kept[:, None, None]
    assert 0 < model.kept.sum() < 2592
    torch.testing.assert_close(model.head({"fused": changed}), model.head({"fused": fused}))


def test_the_map_for_both_backbones_is_the_answers_grad_cam(run):
    # A classifier for which every feature speaks for the first class, so that no map is empty.
    trained = load_trained(run)
    trained.model.classifiers.val_scores[0] = 2
    hidden, output = trained.model.classifiers.networks[0].requires_grad_(False)
    hidden.weight.fill_(1e-6)
    hidden.bias.fill_(100)
    output.weight.copy_(torch.tensor([[1.0], [-1.0]]))
    analysis = Analysis(Specimen(lesion(48, 64, colour=RED)), trained)
    xception, shufflenet, both = (panel.values for panel in analysis.own_views()[0].panels)
    main = analysis.grad_cam_view().panels[0].values
    np.testing.assert_allclose(both / both.max(), main, atol=1e-4)
    assert (both <= xception + shufflenet + 1e-6).all()
    assert not np.allclose(xception / xception.max(), shufflenet / shufflenet.max())

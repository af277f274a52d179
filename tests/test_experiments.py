from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from skin_models.data.datasets import open_dataset
from skin_models.experiments import protocols, scoreboard
from skin_models.experiments.catalogue import EXPERIMENTS
from skin_models.experiments.figures import Answers, analysis_of_variance, g_measure
from skin_models.experiments.results import Result, shipped_results
from skin_models.experiments.run import run_experiment
from skin_models.experiments.trials import Bench
from skin_models.models.recipe import SHIPPED
from skin_models.models.weights import read_card
from skin_models.render import evidence, evidence_doc
from skin_models.training.curves import reliability, roc_curves
from skin_models.training.progress import Watcher
from tests.conftest import ROOT

SMALL_ELM = "DualAutoELM with the paper's 64 units"


def test_only_the_leaky_protocols_put_a_lesion_on_two_sides(clinic, tmp_path, command):
    out = tmp_path / "made" / "result.json"
    how = ("--budget", 128, "--only", SMALL_ELM, "--out", out)
    assert "Oversample" in command("experiment", "leakage", clinic, *how).out
    result = Result.model_validate_json(out.read_bytes())
    assert [row.lesion_seen > 0 for row in result.rows] == [False, True, True, True]
    assert (result.seed, result.budget, result.device[:3]) == (0, 128, "CPU")
    assert str(clinic.parent) not in result.command
    lesion_of = {case.path.stem: case.lesion for case in open_dataset(clinic).cases}
    assert [lesion_of[p.train] == lesion_of[p.test] for p in result.pairs][:1] == [True]
    assert "There is no experiment" in command("experiment", "x", clinic, "--out", out).err


def test_folds_test_each_lesion_once_and_never_train_on_it(clinic):
    pool = Bench(open_dataset(clinic), 0, 0, torch.device("cpu"), Watcher())._pool(32, False)
    folds = protocols.folds_by_lesion(pool)
    assert Counter(case for fold in folds for case in fold.test.cases) == Counter(pool.cases)
    for fold in folds:
        sides = [{case.lesion for case in side.cases} for side in fold]
        assert sum(map(len, sides)) == len(set.union(*sides)) == 12
        rows = [pool.cases.index(case) for case in fold.test.cases]
        assert torch.equal(
            next(fold.test.images.in_order())[0], pool.images.batch(torch.tensor(rows))[0]
        )


def test_shipped_backbones_describe_only_images_that_they_did_not_train_on(clinic):
    result = run_experiment(
        "leakage-fusion", open_dataset(clinic), Watcher(), only=["Split by lesion"]
    )
    assert (result.rows[0].images, result.rows[0].features) == (23, 2592)
    assert result.rows[0].accuracy.value > 0.9


def test_a_network_and_a_classic_classifier_are_compared_on_the_same_images(two_colours):
    only = ["The same CNN without the LSTM", "SVM"]
    result = run_experiment("lstm-cnn", open_dataset(two_colours), Watcher(), 256, only=only)
    assert [row.accuracy.value for row in result.rows] == [1, 1]
    assert evidence.table(result, result.rows)[2][-1] == "no measurable difference"


def test_every_variation_builds_and_differs_from_the_others():
    for experiment in EXPERIMENTS.values():
        unnamed = [repr(replace(one, name="", group="")) for one in experiment.variations]
        assert len(set(unnamed)) == len(unnamed)
    small = (EXPERIMENTS[name].variations for name in ("dual-auto-elm", "wave-efficientnet"))
    for one in (variation for variations in small for variation in variations):
        assert one.recipe.starting_weights != SHIPPED
        model = one.architecture.build("abc", one.recipe.options).eval()
        assert model(torch.rand(1, 3, model.options.side, model.options.side)).shape == (1, 3)


def test_the_scoreboard_measures_the_test_images(clinic, monkeypatch):
    monkeypatch.setattr(scoreboard, "ON_OFFER", ["lstm-cnn"])
    monkeypatch.setattr(scoreboard, "LEAST_SUBGROUP", 5)
    dataset = open_dataset(clinic)
    dataset = replace(dataset, cases=tuple(replace(case, split="test") for case in dataset.cases))
    (row,) = run_experiment("scoreboard", dataset, Watcher()).rows
    assert row.images == np.sum(row.portrait.confusion) == 23
    assert row.accuracy.value == pytest.approx(np.trace(row.portrait.confusion) / 23, abs=1e-4)
    assert {one.name: one.images for one in row.portrait.subgroups["Body site"]} == {
        "face": 12,
        "back": 11,
    }


def test_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=3000)
    shares = torch.tensor(random.normal(size=(3000, 3)) + np.eye(3)[labels]).softmax(1).numpy()
    answers = shares.argmax(1)
    means = (score(labels, answers, average="macro") for score in (precision_score, recall_score))
    assert g_measure(labels, answers, np.ones(3000)) == pytest.approx(np.prod([*means]) ** 0.5)
    x, y = np.transpose(roc_curves(labels, shares, "abc")["a"])
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(labels == 0, shares[:, 0]), abs=0.005)
    stated, right = np.transpose(reliability(labels, shares))  # These shares are the true odds.
    assert right == pytest.approx(stated, abs=0.08)


def test_a_real_difference_is_told_from_none():
    labels, lesions = np.arange(600) % 3, [f"{n // 2}" for n in range(600)]

    def run(right, seed):
        wrong = np.random.default_rng(seed).random(600) > right
        return Answers(list("abc"), labels, (labels + wrong) % 3, lesions)

    good, alike, poor = run(0.8, 0), run(0.8, 1), run(0.6, 2)
    assert evidence.difference(alike.row("", "", 0, good)) == "no measurable difference"
    assert evidence.difference(poor.row("", "", 0, good)).startswith("-")
    assert analysis_of_variance([good, poor]).p < 0.05 < analysis_of_variance([good, alike]).p


def test_the_shipped_results_are_complete_current_and_in_the_docs():
    results = shipped_results()
    for name, experiment in EXPERIMENTS.items():
        wanted = [(one.group, one.name) for one in experiment.variations]
        assert not wanted or [(row.group, row.name) for row in results[name].rows] == wanted
    for row in results["scoreboard"].rows:
        card = read_card(row.portrait.model)
        assert row.portrait.sha256 == card.sha256
        assert row.portrait.confusion == card.scores["test"].confusion
    assert (ROOT / "docs" / "evidence.md").read_text(encoding="utf-8") == evidence_doc.document()

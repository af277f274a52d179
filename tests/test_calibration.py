import csv

import numpy as np
import pytest
from scipy.special import softmax

import skin_models
from skin_models.analysis.answer import Answer, in_differential
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.models.weights import read_card
from skin_models.render import wording
from skin_models.render.spreadsheet import heading_line
from skin_models.training.calibration import calibrate, score_differential, score_malignancy
from skin_models.training.metrics import calibration_error
from tests.drawing import lesion

CLASSES = tuple(FULL_NAMES)
VAL_COUNTS = (110, 670, 50, 33, 110, 11, 14)


def answers(counts, seed=0, skill=2.0):
    """A model that is calibrated for equally common classes, by Bayes' rule for Gaussians."""
    labels = np.repeat(range(len(counts)), counts)
    seen = np.random.default_rng(seed).normal(skill * np.eye(len(counts))[labels])
    return labels, softmax(skill * seen, 1).astype(np.float32)


def test_the_calibration_error_counts_classes_equally_and_sees_overconfidence():
    labels, probabilities = answers((3000, 40000, 3000))
    assert calibration_error(labels, probabilities) < 0.015
    assert calibration_error(labels, softmax(4 * np.log(probabilities), 1)) > 0.08
    always_first = np.tile([0.9, 0.1], (10, 1))
    assert calibration_error(np.array([0] * 9 + [1]), always_first) == pytest.approx(0.4)


def test_the_differential_covers_each_class_even_one_that_the_model_slights():
    def slighted(counts, seed):
        labels, probabilities = answers(counts, seed)
        return labels, softmax(np.log(probabilities) - 3 * (np.arange(7) == 5), 1).astype("f4")

    new = slighted((400,) * 7, seed=999)
    found = [
        score_differential(calibrate(*slighted(VAL_COUNTS, seed), CLASSES), *new, CLASSES)
        for seed in range(60)
    ]
    for label in CLASSES:
        assert 0.87 < np.mean([scores.coverage[label] for scores in found]) < 0.97
    assert np.mean([scores.mean_size for scores in found]) < 2.6


def test_the_differential_is_never_empty():
    calibration = calibrate(*answers(VAL_COUNTS, skill=6), CLASSES)
    assert in_differential(softmax(np.arange(7) / 9), calibration).tolist() == [False] * 6 + [True]


def test_the_alert_catches_melanomas_and_the_group_and_is_no_lower_than_that_needs():
    labels, probabilities = answers(VAL_COUNTS)
    probabilities[labels == 0] = softmax(np.log(probabilities[labels == 0]) + 6 * np.eye(7)[1], 1)
    calibration = calibrate(labels, probabilities, CLASSES)
    missed = score_malignancy(calibration, labels, probabilities, CLASSES).missed
    assert missed["MEL"] == 5
    assert sum(missed.values()) <= 0.05 * (110 + 50 + 33)


def test_what_val_cannot_support_is_left_out():
    assert calibrate(*answers((100, 8)), ("MEL", "NV")) is None
    assert calibrate(*answers((12, 100)), ("MEL", "NV")).malignancy is None
    assert calibrate(*answers((50, 50, 50)), ("MEL", "NV", "Karzinom")).malignancy is None
    assert calibrate(*answers((50, 50)), ("benign", "Malignant")).malignancy > 0


def test_a_run_with_a_small_val_says_that_it_is_uncalibrated(small_run):
    analysis = skin_models.analyse(lesion(), small_run("fusion-boa"))
    assert (analysis.differential, analysis.malignancy) == (None, None)
    assert "uncalibrated" in wording.answer_as_text(analysis)


def test_a_case_mix_follows_bayes_and_moves_neither_alert_nor_differential():
    card, evenly = read_card("lstm-cnn"), np.array([0.4, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05], "f4")
    equal, common = Answer(card, evenly), Answer(card, evenly, "ham10000")
    odds = common.probabilities["NV"] / common.probabilities["MEL"]
    assert odds == pytest.approx(0.5 * 6705 / 1113)
    assert (equal.top, common.top) == ("MEL", "NV")
    assert common.malignancy == equal.malignancy
    assert set(common.differential) == set(equal.differential)
    typed = Answer(card, evenly, "Melanoma=1, nv=3,BCC=1,AKIEC=1,BKL=1,DF=1,VASC=1")
    assert typed.probabilities["NV"] == pytest.approx(0.6 / 1.4)
    assert "your own case mix" in wording.answer_as_text(typed)


@pytest.mark.parametrize(
    ("mix", "cause"),
    [
        ("MEL=0,NV=1", "above 0 for Melanoma"),
        ("MEL=nan", "above 0 for Melanoma"),
        ("MEL=1", "above 0 for Melanocytic nevus"),
        ("MEL=1,mel=2", "cannot name “mel”"),
        ("wart=1", "cannot name “wart”"),
        ("clinic", "is no case mix"),
    ],
)
def test_a_bad_case_mix_gets_a_sentence_and_costs_no_file(
    tmp_path, image_file, command, mix, cause
):
    (tmp_path / "out.csv").write_text(heading_line(["earlier"]))
    assert (
        cause
        in command("predict", image_file, "--case-mix", mix, "--out", tmp_path / "out.csv").err
    )
    assert (tmp_path / "out.csv").read_text() == heading_line(["earlier"])


def test_both_states_of_the_alert_are_spelled_out(any_model):
    card = read_card(any_model)
    high, low = (Answer(card, np.eye(7, dtype="f4")[index]) for index in (0, 1))
    assert "above the alert threshold" in wording.answer_as_text(high)
    missed = card.scores["test"].malignancy.missed["MEL"]
    assert "does not exclude cancer" in wording.answer_as_text(low)
    assert f"missed {missed} of 112 test melanomas" in wording.answer_as_text(low)
    assert (
        card.scores["val"].malignancy.missed["MEL"]
        <= 0.05 * card.scores["val"].classes["MEL"].images
    )


def test_predict_weighs_as_python_does(image_file, command):
    (row,) = csv.DictReader(
        command("predict", image_file, "--case-mix", "ham10000").out.splitlines()
    )
    analysis = skin_models.analyse(image_file, case_mix="ham10000")
    assert float(row["NV"]) == pytest.approx(analysis.probabilities["NV"], abs=1e-4)
    assert row["differential"].split(";") == analysis.differential
    share = float(row["malignant_or_premalignant"])
    assert share == pytest.approx(analysis.malignancy.probability, abs=1e-4)
    assert row["alert"].startswith("above" if analysis.malignancy.raised else "below")

import json
import shutil

import numpy as np
import pytest
import torch

import skin_models
from skin_models.analysis.answer import Answer
from skin_models.analysis.prediction import answer_files
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.imaging.colour import squares_of
from skin_models.models import weights
from skin_models.models.consensus import Consensus, ConsensusOptions, as_votes
from skin_models.models.registry import MODELS
from skin_models.render.wording import agreement, alert_agreement
from skin_models.training import consensus
from tests.drawing import RED, class_folders, lesion


def test_it_is_the_weighted_geometric_mean_of_each_models_answers_to_four_mirrorings():
    combined = skin_models.analyse(lesion(), "consensus")
    looks = [np.flip(lesion(), axes) for axes in ((), 0, 1, (0, 1))]
    votes = [np.mean([skin_models.analyse(x, model).evenly for x in looks], 0) for model in MODELS]
    product = np.prod(np.clip(votes, 1e-4, 1).T ** combined.model.log_weights.exp().numpy(), 1)
    product *= combined.model.logit_offsets.exp().numpy()
    assert list(combined.probabilities.values()) == pytest.approx(product / product.sum(), abs=2e-3)
    assert combined.grad_cam().max() == 1
    with torch.no_grad():
        module = skin_models.load("consensus")
        shares = module(squares_of([lesion()], module.options.side)).softmax(1)[0]
    assert shares.tolist() == pytest.approx(product / product.sum(), abs=0.1)


def test_weighing_favours_the_member_that_knows():
    torch.manual_seed(0)
    labels = torch.arange(600) % 3
    knowing = (2 * (torch.randn(600, 3) + 2 * torch.eye(3)[labels])).softmax(1)
    votes = as_votes([torch.randn(600, 3).softmax(1), knowing])
    model = Consensus(
        "abc", ConsensusOptions(side=8, members={"x": "", "y": ""}, titles=("x", "y"))
    )
    consensus.weigh(model, votes, labels)
    assert model.shares()[1] > 1.5 * model.shares()[0]


def test_it_can_be_built_on_other_val_images(tmp_path, command, monkeypatch):
    monkeypatch.setattr(consensus, "MODELS", ["lstm-cnn", "dual-auto-elm"])
    folder = class_folders(tmp_path / "data", dict.fromkeys(FULL_NAMES, RED), count=3)
    assert command("train", folder, "--model", "consensus", "--out", tmp_path / "run").status == 0
    members = skin_models.analyse(lesion(), tmp_path / "run").members
    assert [member.card.model for member in members] == ["lstm-cnn", "dual-auto-elm"]


def test_the_shipped_one_was_weighted_on_the_shipped_members():
    assert not weights.shared_trained("consensus").notices


def test_a_stored_one_still_answers_after_a_member_is_retrained_and_says_so(tmp_path, image_file):
    folder = shutil.copytree(weights.SHIPPED_FOLDER / "consensus", tmp_path / "run")
    card = json.loads((folder / "card.json").read_bytes())
    card["options"]["members"]["lstm-cnn"] = "another"
    (folder / "card.json").write_text(json.dumps(card))
    analysis = skin_models.analyse(image_file, folder, force=True)
    (listed,) = answer_files(weights.shared_trained(folder), [image_file], force=True)
    for answer in (analysis, listed):
        assert answer.card.scores == weights.read_card("consensus").scores
        assert sum("has been retrained" in notice for notice in answer.notices) == 1
        assert any(notice.startswith("LSTM-CNN") for notice in answer.notices)


def test_disagreement_is_said_in_words():
    def says(model, label):
        return Answer(
            weights.read_card(model), np.eye(7, dtype="f4")[list(FULL_NAMES).index(label)]
        )

    nevi = [says("lstm-cnn", "NV"), says("reference", "NV")]
    assert agreement(nevi) == "All 2 models put Melanocytic nevus first."
    assert "does not exclude cancer" in alert_agreement(nevi)
    assert agreement([says("dual-auto-elm", "MEL"), *nevi]) == (
        "The models disagree: 2 put Melanocytic nevus first (LSTM-CNN, Reference); "
        "1 puts Melanoma first (DualAutoELM)."
    )

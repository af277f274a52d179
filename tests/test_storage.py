import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import skin_models
from skin_models.data.datasets import open_dataset
from skin_models.models import storage
from skin_models.models.storage import deserialise, is_large, serialise
from skin_models.models.weights import SHIPPED_FOLDER, WEIGHTS_FILE, read_card
from skin_models.render.markup import markup
from skin_models.training import finishing
from skin_models.training.progress import Watcher
from skin_models.training.run import train
from skin_models.training.state import RunState
from tests.drawing import lesion
from tests.plans import short_plan

EARLIER = {number: Path(__file__).with_name(f"version_{number}_run") for number in (1, 2, 3)}
MEBIBYTE = 2**20


def test_int8_keeps_each_channel_to_half_a_step_of_its_own_scale():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(100, 60, 3)
    layer.weight.data *= torch.logspace(-4, 2, 60)[:, None, None, None]
    layer.weight.data[7] = 0
    content = serialise(layer, int8=True)
    restored = deserialise(content)
    assert safetensors.torch.load(content)["weight"].dtype == torch.int8
    error, peak = (
        (w.abs().amax((1, 2, 3))) for w in (restored["weight"] - layer.weight, layer.weight)
    )
    assert (error <= peak / 253).all()
    assert torch.equal(restored["bias"], layer.bias)


def test_int8_spares_what_an_identity_layer_has_learned():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(256, 256, 3)
    learned = 0.002 * torch.randn_like(layer.weight)
    identity = torch.nn.init.dirac_(torch.empty_like(learned))
    layer.weight.data = identity + learned
    restored = deserialise(serialise(layer, int8=True))["weight"]
    assert (restored - identity - learned).norm() < 0.01 * learned.norm()


@pytest.mark.parametrize(("least", "kind"), [(0, torch.int8), (1.1, torch.float16)])
def test_int8_is_kept_only_if_it_leaves_the_answers(
    two_colours, tmp_path, monkeypatch, least, kind
):
    monkeypatch.setattr(storage, "LARGE_NETWORK", 0)
    monkeypatch.setattr(finishing, "LEAST_AGREEMENT", least)
    dataset = open_dataset(two_colours)
    card = train(dataset, short_plan(dataset, "lstm-cnn"), tmp_path, Watcher())
    stored = safetensors.torch.load_file(tmp_path / WEIGHTS_FILE)
    assert max(stored.values(), key=torch.numel).dtype == kind
    assert (card.int8_agreement is None) == (kind == torch.float16)


def test_large_shipped_networks_are_int8_and_kept_their_answers(model_id):
    agreement = read_card(model_id).int8_agreement
    assert agreement >= 0.99 if is_large(skin_models.load(model_id)) else agreement is None


def test_the_shipped_weights_leave_room_in_a_clone():
    sizes = [path.stat().st_size for path in SHIPPED_FOLDER.glob(f"*/{WEIGHTS_FILE}")]
    assert max(sizes) < 45 * MEBIBYTE
    assert sum(sizes) < 100 * MEBIBYTE


@pytest.mark.parametrize("version", EARLIER)
def test_an_earlier_model_gives_the_answer_that_it_gave_then(version):
    analysis = skin_models.analyse(lesion(), EARLIER[version])
    assert analysis.card.format_version == version
    recorded = json.loads((EARLIER[version] / "answer.json").read_bytes())
    assert analysis.probabilities == pytest.approx(recorded, abs=1e-3)
    assert "Not measured" in markup("card", card=analysis.card, title="")


@pytest.mark.parametrize("version", EARLIER)
def test_an_earlier_checkpoint_resumes_with_its_own_recipe(two_colours, tmp_path, command, version):
    shutil.copy(EARLIER[version] / "checkpoint.safetensors", tmp_path)
    stopped = RunState.load(tmp_path).position
    assert (stopped.format_version, stopped.stage, 0 < stopped.progress < 1) == (version, 0, True)
    how = ("--model", "dual-auto-elm", "--recipe", "paper", "--out", tmp_path)
    assert "Resuming" in command("train", two_colours, *how).err
    assert read_card(tmp_path).training.recipe == stopped.plan.recipe
    assert read_card(tmp_path).training.epochs == {"autoencoders": 2, "ELM": 2}

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch

import skin_models
from skin_models.analysis.prediction import run_model
from skin_models.data.datasets import open_dataset
from skin_models.imaging.framing import to_square
from skin_models.models.recipe import Recipe
from skin_models.models.registry import MODELS
from skin_models.models.storage import is_large
from skin_models.models.weights import SHIPPED_FOLDER, read_card, shared_trained
from skin_models.training.evaluation import evaluate
from skin_models.training.progress import Watcher
from tests.drawing import lesion

OTHER = SHIPPED_FOLDER / "dual-auto-elm" / "model.safetensors"


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_bytes())
    (folder / "card.json").write_text(json.dumps(card | changes))


def swap_in_another_model(folder):
    shutil.copy(OTHER, folder)
    edit_card(folder, sha256=hashlib.sha256(OTHER.read_bytes()).hexdigest())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors is missing"),
        (lambda folder: (folder / "card.json").unlink(), "card.json is missing"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "is damaged"),
        (lambda folder: (folder / "card.json").write_text("{"), "card.json is damaged"),
        (lambda folder: (folder / "card.json").write_text("[]"), "card.json is damaged"),
        (lambda folder: shutil.copy(OTHER, folder), "belongs to another card"),
        (swap_in_another_model, "does not fit"),
        (lambda folder: edit_card(folder, options={"colour": 1}), "does not fit"),
        (lambda folder: edit_card(folder, classes=["MEL", "NV"]), "card.json is damaged"),
        (lambda folder: edit_card(folder, scores={}), "card.json is damaged"),
        (lambda folder: edit_card(folder, format_version=99), "newer Skin Models"),
    ],
)
def test_bad_weights_get_one_sentence_and_no_answer(tmp_path, image_file, command, spoil, cause):
    folder = shutil.copytree(SHIPPED_FOLDER / "lstm-cnn", tmp_path / "run")
    assert command("predict", image_file, "--model", folder).status == 0
    spoil(folder)
    result = command("predict", image_file, "--model", folder)
    assert (result.status, result.out) == (1, "")
    assert cause in result.err
    assert "\n" not in result.err


def test_the_weights_stay_small_enough_to_clone():
    sizes = [path.stat().st_size for path in SHIPPED_FOLDER.rglob("*.*")]
    assert sum(sizes) <= 100 * 2**20
    assert max(sizes) < 45 * 2**20


def test_load_gives_a_module_of_your_own(model_id):
    before = skin_models.analyse(lesion(), model_id).probabilities
    model = skin_models.load(model_id)
    assert isinstance(model, torch.nn.Module)
    assert not model.training
    for parameter in model.parameters():
        parameter.data.zero_()
    assert skin_models.analyse(lesion(), model_id).probabilities == pytest.approx(before, abs=1e-4)


def test_no_branch_is_decoration(model_id):
    model = skin_models.load(model_id)
    squares = [to_square(lesion(), model.options.side)]
    whole = model.head(run_model(model, squares)[0])
    for branch in model.branches:
        assert (model.head(run_model(model, squares, branch)[0]) - whole).abs().max() > 0.02
    assert tuple(read_card(model_id).val_without_branch) == model.branches


def test_the_shipped_weights_come_from_todays_recipe(model_id):
    training = read_card(model_id).training
    todays = MODELS[model_id].recipes[training.recipe_name]
    assert training.recipe == Recipe.model_validate_json(todays.model_dump_json())


def test_the_shipped_weights_reproduce_their_card(ham10000, model_id):
    card, dataset = read_card(model_id), open_dataset(ham10000)
    assert dataset.fingerprint() == card.data.fingerprint
    # These are most of the images and of the time, and would check no other code.
    skipped = ("NV", "BKL", "BCC") + ("MEL",) * is_large(shared_trained(model_id).model)
    cases = [case for case in dataset.split("test") if case.label not in skipped]
    found = evaluate(shared_trained(model_id).model, cases, Watcher()).scores().confusion
    val, test, pooled = (card.scores[name] for name in ("val", "test", "val+test"))
    differences = np.subtract(found, test.confusion)[~np.isin(card.classes, skipped)]
    assert np.abs(differences).sum() <= 2  # Another CPU may settle one near-tie the other way.
    assert np.add(val.confusion, test.confusion).tolist() == pooled.confusion
    for scores in (val, test, pooled):
        sensitivities = np.diag(scores.confusion) / np.sum(scores.confusion, axis=1)
        assert scores.balanced_accuracy == pytest.approx(sensitivities.mean(), abs=1e-4)

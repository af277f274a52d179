import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import skin_models
from skin_models.imaging.colour import squares_of
from skin_models.models import engine
from skin_models.models.grad_cam import grad_cams
from skin_models.models.integer_linear import IntegerLinear
from skin_models.models.paging import page_out
from skin_models.models.storage import deserialise, serialise
from skin_models.models.weights import shared_trained
from tests.drawing import RED, lesion

IMAGES = [lesion(), lesion(colour=RED)]


def test_the_engine_agrees_with_pytorch(model_id):
    model = shared_trained(model_id).model
    images = squares_of(IMAGES, model.options.side)
    fast, eager = model.infer(images), model.features(images)
    assert list(fast)[: len(eager)] == list(eager)
    assert not torch.equal(fast[model.grad_cam_layer], eager[model.grad_cam_layer])
    assert model.engine_rounds == (model_id in ("reference", "dvfnet"))
    of_answers, of_maps = (0.02, 0.1) if model.engine_rounds else (1e-4, 1e-3)
    torch.testing.assert_close(
        *(model.head(f).softmax(1) for f in (fast, eager)), atol=of_answers, rtol=0
    )
    unfrozen = skin_models.load(model_id)
    for index in range(len(IMAGES)):
        found, exact = (
            grad_cams(network, {name: maps[[index]] for name, maps in features.items()})
            for network, features in ((model, fast), (unfrozen, eager))
        )
        # Scaling to the peak magnifies any rounding in the faint map of an unlikely class.
        top = model.head(eager)[index].argmax() if model_id == "dvfnet" else ...
        assert found[top] == pytest.approx(exact[top], abs=of_maps)
        assert abs(found - exact).mean() < of_maps / 5


def test_an_engine_that_rounds_gives_its_first_images_the_answer_of_later_ones():
    model = skin_models.load("reference")
    model.freeze()
    image = squares_of(IMAGES[:1], 64)
    with ThreadPoolExecutor(2) as pool:
        first = list(pool.map(model.infer, [image] * 2))
    later = model.infer(image.expand(2, -1, -1, -1))["stage 4"][1:]
    assert all(torch.equal(features["stage 4"], later) for features in first)
    assert not torch.equal(model.features(image)["stage 4"], later)


def test_only_weights_that_were_stored_as_int8_are_multiplied_in_it():
    layer = IntegerLinear(torch.nn.Linear(300, 200))
    for int8 in (False, True):
        layer.load_state_dict(deserialise(serialise(layer, int8)))
        layer.freeze()
        assert layer.rounds == int8


@pytest.mark.skipif(sys.platform != "linux", reason="Only there do programs commonly fork.")
def test_a_forked_worker_answers_after_its_parent_has(image_file):
    script = f"""
import multiprocessing, skin_models, torch
torch.set_num_threads(1)  # PyTorch's own threads do not survive a fork.
def top():
    return skin_models.analyse({str(image_file)!r}, "lstm-cnn", force=True).top
expected = top()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(top).get(60) == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_dvfnet_rounds_only_while_its_weights_are_int8():
    model, images = skin_models.load("dvfnet"), squares_of(IMAGES, 32)
    for int8, least, most in ((True, 1e-3, 0.1), (False, 0, 1e-4)):
        model.load_state_dict(deserialise(serialise(model, int8)))
        model.freeze()
        fast, exact = model.infer(images)["top"], model.features(images)["top"]
        assert least < (fast - exact).norm() / exact.norm() < most


def test_weights_that_are_paged_out_keep_their_values_and_layout(home):
    layers = torch.nn.Sequential(torch.nn.Conv2d(128, 128, 3), torch.nn.Linear(400, 300))
    before = dict(layers.to(memory_format=torch.channels_last).named_parameters())
    page_out(layers)
    for name, weight in layers.named_parameters():
        assert (weight.data_ptr() != before[name].data_ptr()) == name.endswith("weight")
        torch.testing.assert_close(weight, before[name], atol=0, rtol=0, check_stride=True)
    assert not list((home / "cache" / "weights").iterdir()) or sys.platform == "win32"


def frozen(weights="some weights"):
    model = skin_models.load("lstm-cnn")
    model.freeze(weights)
    return model


def test_a_graph_is_exported_once_and_a_damaged_one_is_replaced(home, monkeypatch):
    exports, export, images = [], engine._export, squares_of(IMAGES, 100)
    monkeypatch.setattr(engine, "_export", lambda *given: exports.append(1) or export(*given))
    assert frozen().engine.features(images[:1]) is None
    assert frozen().engine.features(images)
    assert frozen().engine.features(images)
    assert len(exports) == 1
    (kept,) = (home / "cache" / "engines").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9] + bytes(9))
    assert frozen().engine.features(images)
    assert len(exports) == 2


def test_the_cache_drops_the_graph_that_was_used_longest_ago(home, monkeypatch):
    exports, images = [], squares_of(IMAGES, 100)
    graph = engine._export(frozen(), images[:1])
    monkeypatch.setattr(engine, "MOST_CACHED", 2)
    for weights in "abacab":
        monkeypatch.setattr(engine, "_export", lambda *_, n=weights: exports.append(n) or graph)
        assert frozen(weights).engine.features(images)
    assert exports == list("abcb")
    assert len(list((home / "cache" / "engines").iterdir())) == 2


def test_pytorch_answers_if_the_export_fails(home, monkeypatch):
    monkeypatch.setattr(engine, "_export", lambda *_: b"no graph")
    model, images = frozen(), squares_of(IMAGES, 100)
    torch.testing.assert_close(model.infer(images)["top"], model.features(images)["top"])


@pytest.mark.skipif(sys.platform != "linux", reason="It looks where Linux builds keep their id.")
def test_the_runtime_starts_with_its_telemetry_off(tmp_path, image_file):
    script = f"""
import sys, skin_models
for _ in range(2):
    skin_models.analyse({str(image_file)!r}, "lstm-cnn", origin="synthetic")
assert "onnxruntime" in sys.modules
"""
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    del environment["ORT_DISABLE_TELEMETRY"]
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(tmp_path.rglob("Microsoft"))

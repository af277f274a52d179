import os

import numpy as np
import pytest
import torch

import skin_models
from skin_models.data.augmentation import as_if_compressed
from skin_models.data.datasets import open_dataset
from skin_models.errors import TrainingError
from skin_models.files import write_atomically
from skin_models.imaging.colour import squares_of
from skin_models.models.dual_auto_elm import DualAutoElm
from skin_models.models.recipe import Descent, Fit, taught
from skin_models.models.registry import MODELS
from skin_models.training import loop
from skin_models.training.device import choose_device
from skin_models.training.distillation import HINTS, Notes, Teachers, as_student_sees
from skin_models.training.optimisation import disagreement
from skin_models.training.progress import Watcher
from skin_models.training.run import make_plan, train
from skin_models.training.starting import load_starting_weights, untrained_model
from skin_models.training.state import RunState
from tests.drawing import BLUE, RED, lesion
from tests.plans import short_plan, without_checkpoints

LARGE = ("reference", "dvfnet", "fusion-boa")
SMALL = ("lstm-cnn", "dual-auto-elm")


@pytest.fixture
def eager_checkpoints(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)


@pytest.fixture(scope="module")
def dataset(two_colours):
    return open_dataset(two_colours)


class StopHalfWay(Watcher):
    def advanced(self, task, done):
        if done > 0.5 and not task.startswith(("reading", "asking")):
            raise KeyboardInterrupt


@pytest.mark.parametrize("device", sorted({"cpu", choose_device().type}))
def test_quick_learns_new_classes_from_the_shipped_weights(dataset, tmp_path, model_id, device):
    epochs, side = 3 if model_id in LARGE else 8, None if model_id in SMALL else 96
    plan = short_plan(dataset, model_id, "quick", epochs=epochs, start=None, side=side)
    with without_checkpoints():
        card = train(dataset, plan, tmp_path, Watcher(), minutes=10, device_name=device)
    assert card.scores["test"].balanced_accuracy == 1
    assert card.training.devices[0].startswith("CPU" if device == "cpu" else "GPU")
    assert "non-commercial" in card.licence
    for name, colour in {"red": RED, "blue": BLUE}.items():
        assert skin_models.analyse(lesion(48, 64, colour=colour, seed=999), tmp_path).top == name


@pytest.mark.parametrize("model_id", MODELS)
def test_the_papers_recipe_runs_every_stage_and_has_every_view(dataset, tmp_path, model_id):
    side = 96 if model_id in LARGE else None
    plan = short_plan(dataset, model_id, "paper", epochs=0.5, side=side)
    with without_checkpoints():
        card = train(dataset, plan, tmp_path, Watcher())
    assert card.training.epochs == {stage.name: 0.5 for stage in plan.recipe.stages}
    views = skin_models.analyse(lesion(), tmp_path).views()
    assert all(np.isfinite(panel.values).all() for view in views for panel in view.panels)
    shipped = skin_models.analyse(lesion(), model_id).views()
    assert [view.key for view in views] == [view.key for view in shipped]


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("lstm-cnn", {}),
        ("lstm-cnn", {"recipe": "gpu", "teacher_side": 32}),
        ("dual-auto-elm", {"recipe": "paper"}),
    ],
)
@pytest.mark.usefixtures("eager_checkpoints")
def test_a_seed_fixes_the_weights_even_across_a_stop(dataset, tmp_path, model, changes):
    def run(folder, seed=0, watcher=None):
        plan = short_plan(dataset, model, epochs=2, seed=seed, **changes)
        return train(
            dataset, plan, tmp_path / folder, watcher or Watcher(), device_name="cpu"
        ).sha256

    with pytest.raises(KeyboardInterrupt):
        run("stopped", watcher=StopHalfWay())
    assert 0 < RunState.load(tmp_path / "stopped").position.progress < 1
    assert run("stopped") == run("whole") != run("other", seed=1)


@pytest.mark.usefixtures("eager_checkpoints")
def test_forks_start_alike_and_leave_their_mean_even_across_a_stop(dataset, tmp_path, monkeypatch):
    plan = short_plan(dataset, "lstm-cnn", fork=True)
    forks = tuple(plan.recipe.stages[0].model_copy(update={"name": name}) for name in "abc")
    plan = plan.model_copy(update={"recipe": plan.recipe.model_copy(update={"stages": forks})})
    starts, ends, descend = [], [], loop.Loop._descend

    def watched(self, stage):
        starts.append(self.model.position.detach().clone())
        descend(self, stage)
        ends.append(self.model.position.detach().clone())

    class StopInTheLast(StopHalfWay):
        def advanced(self, task, done):
            if task == "c":
                super().advanced(task, done)

    monkeypatch.setattr(loop.Loop, "_descend", watched)
    with pytest.raises(KeyboardInterrupt):
        train(dataset, plan, tmp_path, StopInTheLast(), device_name="cpu")
    train(dataset, plan, tmp_path, Watcher(), device_name="cpu")
    assert all(torch.equal(start, starts[0]) for start in starts[:3])
    assert not torch.allclose(ends[0], ends[1])
    result = RunState.load(tmp_path).tensors["model"]["position"]
    torch.testing.assert_close(result, torch.stack(ends).mean(0))


def test_a_compressed_copy_differs_by_a_few_grey_levels():
    torch.manual_seed(0)
    images = squares_of([lesion(seed=seed) for seed in range(8)], 100)
    changes = 255 * (as_if_compressed(images) - images)
    assert 0.5 < changes.std() < 4
    assert changes.mean((2, 3)).abs().max() < 1


def test_steadiness_draws_the_answers_to_a_view_and_its_copy_together(
    dataset, tmp_path, monkeypatch
):
    def negative(images):  # So short a run would not notice a few grey levels.
        return 1 - images

    def drift(steadiness):
        plan = short_plan(dataset, "dual-auto-elm", "paper", epochs=4, steadiness=steadiness)
        recipe = plan.recipe.model_copy(update={"stages": plan.recipe.stages[:1]})
        folder = tmp_path / str(steadiness)
        train(dataset, plan.model_copy(update={"recipe": recipe}), folder, Watcher())
        model, images = skin_models.load(folder), squares_of([lesion(), lesion(colour=RED)], 28)
        return disagreement(model.classify(model.features(torch.cat([images, negative(images)]))))

    monkeypatch.setattr(loop, "as_if_compressed", negative)
    assert drift(1000) < drift(0) / 4


def test_a_time_budget_ends_an_endless_schedule(dataset, tmp_path):
    plan = short_plan(dataset, "lstm-cnn", epochs=1e9)
    card = train(dataset, plan, tmp_path, Watcher(), minutes=0.02)
    assert card.training.budget_minutes == 0.02
    assert RunState.load(tmp_path).position.stage == len(plan.recipe.stages)


def test_early_stopping_ends_a_stage_that_no_longer_gains(dataset, tmp_path):
    plan = short_plan(dataset, "lstm-cnn", "paper", epochs=50, learning_rate=0, patience=2)
    assert train(dataset, plan, tmp_path, Watcher()).training.epochs == {"train": 3}


def test_the_loop_samples_from_the_training_split_alone(dataset, tmp_path, monkeypatch):
    stores = []
    run = loop.Loop.run
    monkeypatch.setattr(loop.Loop, "run", lambda self: (stores.append(self.train), run(self)))
    train(dataset, short_plan(dataset, "lstm-cnn"), tmp_path, Watcher())
    labels = [dataset.classes.index(case.label) for case in dataset.split("train")]
    assert stores[0].labels.tolist() == labels
    assert len(labels) < len(dataset.cases)


def test_another_runs_folder_is_never_overwritten(dataset, tmp_path):
    train(dataset, short_plan(dataset, "lstm-cnn"), tmp_path, Watcher())
    with pytest.raises(TrainingError, match="another seed"):
        train(dataset, short_plan(dataset, "lstm-cnn", seed=1), tmp_path, Watcher())
    (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(TrainingError, match="already holds a trained model"):
        train(dataset, short_plan(dataset, "lstm-cnn"), tmp_path, Watcher())


def test_missing_starting_weights_stop_the_run(dataset, tmp_path):
    plan = short_plan(dataset, "wave-efficientnet", start="no_such_network")
    with pytest.raises(TrainingError, match="no_such_network cannot be had"):
        train(dataset, plan, tmp_path / "run", Watcher())
    assert not (tmp_path / "run").exists()


def test_known_classes_inherit_their_own_rows(dataset):
    model = untrained_model(make_plan(dataset, "wave-efficientnet", "quick"), ("BCC", "wart"))
    load_starting_weights(model, "shipped")
    shipped = skin_models.load("wave-efficientnet").classifier.weight
    assert torch.equal(model.classifier.weight[0], shipped[2])
    assert not any(torch.equal(model.classifier.weight[1], row) for row in shipped)


def test_fresh_notes_are_the_teachers_answer_to_each_view():
    teacher, views = skin_models.load("lstm-cnn"), squares_of([lesion(), lesion(colour=RED)], 100)
    stage = taught("", 1, 1, notes_from="lstm-cnn", teacher_share=1)
    notes = Notes({"projection": torch.eye(128)[:, :HINTS]}, teacher, stage, torch.zeros(7))
    targets = torch.eye(7)[:2]
    assert notes.of_images(targets) is targets
    embeddings = teacher.embedding(teacher.features(views))
    expected = torch.cat([teacher(views).softmax(1), embeddings[:, :HINTS]], 1)
    torch.testing.assert_close(notes.of_views(views, targets), expected, atol=0.03, rtol=0.03)
    assert as_student_sees(views, 48).shape == (2, 3, 48, 48)


def test_teachers_soften_targets_only_for_the_classes_that_they_know():
    teacher, images = skin_models.load("lstm-cnn"), torch.rand(2, 3, 100, 100)
    stage = Descent(name="", epochs=1, learning_rate=1, teachers=("lstm-cnn",), teacher_share=0.25)
    targets, prior = torch.eye(7)[:2], torch.linspace(0, 1, 7)
    expected = 0.75 * targets + 0.25 * (teacher(images) + prior).softmax(1)
    softened = Teachers(teacher, stage, prior).soften(images, targets)
    torch.testing.assert_close(softened, expected, atol=5e-3, rtol=0)  # It may use half precision.
    stranger = teacher.build("abcdefg", {})
    assert Teachers(stranger, stage, prior).soften(images, targets) is targets


@pytest.mark.usefixtures("eager_checkpoints")
def test_notes_carry_hints_for_any_classes_and_survive_a_stop(dataset, tmp_path, monkeypatch):
    asked, take_notes = [], loop.take_notes
    monkeypatch.setattr(loop, "take_notes", lambda *given: asked.append(1) or take_notes(*given))

    def run(folder, watcher, **changes):
        changes |= {"notes_from": "reference", "teacher_side": 64}
        plan = short_plan(dataset, "lstm-cnn", epochs=2, **changes)
        return train(dataset, plan, tmp_path / folder, watcher, device_name="cpu")

    with pytest.raises(KeyboardInterrupt):
        run("stopped", StopHalfWay())
    card = run("stopped", Watcher())
    assert len(asked) == 1
    assert card.sha256 == run("whole", Watcher()).sha256
    assert card.sha256 != run("no hints", Watcher(), hint_weight=0).sha256
    assert "non-commercial" in card.licence


def test_a_run_that_is_finished_elsewhere_keeps_its_device_and_precision(dataset, tmp_path):
    plan = short_plan(dataset, "lstm-cnn", "paper")
    train(dataset, plan, tmp_path, Watcher())
    state = RunState.load(tmp_path)
    state.position.devices, state.position.precision = ["GPU (another)"], "float16"
    state.save(tmp_path)
    training = train(dataset, plan, tmp_path, Watcher()).training
    assert (training.devices, training.precision) == (["GPU (another)"], "float16")


def test_a_fit_sees_every_class_however_short_its_budget(dataset, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        DualAutoElm, "fit", lambda _, batches, *rest: seen.extend(int(y) for _, y in batches)
    )
    plan = make_plan(dataset, "dual-auto-elm", "paper")
    recipe = plan.recipe.model_copy(update={"stages": (Fit(name="", epochs=1e-9, batch=1),)})
    train(dataset, plan.model_copy(update={"recipe": recipe}), tmp_path, Watcher())
    assert sorted(seen) == [0, 1]


def test_a_full_disk_leaves_the_last_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "checkpoint", b"first")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "checkpoint", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]

import shutil
import subprocess
import sys
import threading
import time
import zipfile

import pytest
from filelock import FileLock

import skin_models
from skin_models.data.datasets import open_dataset
from skin_models.data.tables import Columns
from skin_models.errors import TrainingError
from skin_models.models.registry import MODELS
from skin_models.runs.carry_out import carry_out
from skin_models.runs.store import Job, Record, all_runs, find_run, import_run, new_run
from skin_models.runs.uploaded import UploadedDataset, sweep_datasets
from skin_models.training.progress import Watcher
from skin_models.training.run import make_plan
from skin_models.training.settings import adjusted_recipe, default_settings
from skin_models.training.starting import load_starting_weights, untrained_model
from skin_models.training.state import RunState
from skin_models.ui import desk
from tests.conftest import ROOT
from tests.drawing import lesion

pytestmark = pytest.mark.usefixtures("home")


def a_run(folder, name="mine", minutes=5, **settings):
    plan = make_plan(open_dataset(folder), "lstm-cnn", "quick", settings=settings)
    job = Job(dataset=folder, columns=Columns(), plan=plan, minutes=minutes)
    return new_run(Record(name=name, job=job))


def test_settings_keep_the_stages_in_proportion_and_refuse_what_is_unknown():
    first, second = adjusted_recipe("fusion-boa", "quick", {"epochs": "2", "batch": "8"}).descents
    assert (first.epochs, second.epochs, second.batch) == (2, 5, 8)
    for wrong, cause in (({"epochs": "nan"}, "a number from"), ({"levels": "2"}, "no setting")):
        with pytest.raises(TrainingError, match=cause):
            adjusted_recipe("fusion-boa", "quick", wrong)
    for model, kind in MODELS.items():
        for name, recipe in kind.recipes.items():
            assert (
                adjusted_recipe(model, name, default_settings(model, name)).stages == recipe.stages
            )


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("wave-efficientnet", {"levels": "all", "fusion": "attention"}),
        ("dual-auto-elm", {"units": "64"}),
        ("lstm-cnn", {"convolution": "time-distributed"}),
        ("fusion-boa", {"iterations": "10"}),
    ],
)
def test_a_papers_option_still_starts_from_the_shipped_weights(two_colours, model, settings):
    plan = make_plan(open_dataset(two_colours), model, "quick", settings=settings)
    network = untrained_model(plan, ("MEL", "wart"))
    load_starting_weights(network, "shipped")
    assert network.options != skin_models.load(model).options
    pairs = zip(network.parameters(), skin_models.load(model).parameters(), strict=False)
    assert next(own.equal(shipped) for own, shipped in pairs if own.ndim == 4)


def test_a_run_goes_to_another_computer_without_its_images_names(clinic, tmp_path):
    run = a_run(clinic, "../<mine>", epochs="0.1", learning_rate="1e-7")
    carry_out(run.folder, Watcher())
    run = find_run(run.id)
    assert run.review.mistakes
    assert run.folder.parent.name == "runs"
    (archive := tmp_path / "run.zip").write_bytes(run.as_zip())
    assert b"secret" not in archive.read_bytes()
    assert str(clinic.parent).encode() not in archive.read_bytes()
    copy = import_run(archive, "run.zip")
    assert (copy.record.name, copy.review.roc) == ("../<mine>", run.review.roc)
    answers = [skin_models.analyse(lesion(), one.folder).evenly.tolist() for one in (run, copy)]
    assert answers[0] == answers[1]


def test_a_first_release_run_imports_and_a_broken_one_leaves_nothing(tmp_path):
    archive = shutil.make_archive(tmp_path / "old", "zip", ROOT / "tests", "version_1_run")
    assert import_run(archive, "old.zip").card.format_version == 1
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        bad.writestr("card.json", "{}")
    with pytest.raises(TrainingError, match=r"no usable run: card\.json is damaged"):
        import_run(tmp_path / "bad.zip", "bad.zip")
    assert [run.record.name for run in all_runs()] == ["old"]


def test_an_uploaded_dataset_lasts_as_long_as_its_choice_or_its_run(two_colours, tmp_path):
    uploaded = UploadedDataset(shutil.make_archive(tmp_path / "a", "zip", two_colours), "../a.zip")
    sweep_datasets()
    run = a_run(uploaded.folder)
    uploaded.release()
    assert uploaded.folder.exists()
    run.delete()
    uploaded.folder.parent.with_suffix(".lock").unlink(missing_ok=True)  # as Windows does
    sweep_datasets()
    assert not uploaded.folder.parent.exists()


def test_a_changed_dataset_does_not_resume(two_colours, tmp_path):
    run = a_run(folder := shutil.copytree(two_colours, tmp_path / "set"))
    next(folder.rglob("*.png")).unlink()
    with pytest.raises(TrainingError, match="has changed"):
        carry_out(run.folder, Watcher())


def test_a_worker_dies_with_a_killed_app_and_leaves_a_checkpoint_that_opens(two_colours):
    run = a_run(two_colours, epochs="1000")
    script = f"""
import time
from skin_models.runs.process import Worker
worker = Worker("train", {str(run.folder)!r})
time.sleep(300)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT) as app:
        try:
            for _ in range(2000):
                if (run.folder / "checkpoint.safetensors").exists():
                    break
                time.sleep(0.1)
            with pytest.raises(TrainingError, match="being trained"):
                run.delete()
        finally:
            app.kill()
    with FileLock(run.folder / ".lock", timeout=20):  # The worker holds it for as long as it lives.
        assert 0 < RunState.load(run.folder).position.progress < 1


def test_closing_the_desk_ends_its_check_of_the_files(two_colours, monkeypatch):
    def slowly(paths):
        for _ in paths:
            time.sleep(0.2)
            yield None

    monkeypatch.setattr(desk, "unreadable_files", slowly)
    before, teachers = set(threading.enumerate()), desk.Desk()
    teachers.choose(two_colours)
    teachers.close()
    assert set(threading.enumerate()) <= before
    assert teachers.chosen.checked < 1

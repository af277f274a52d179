import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from skin_models import cli
from skin_models.data.datasets import open_dataset
from skin_models.models.helpers import Gate
from skin_models.models.registry import MODELS, ON_OFFER
from skin_models.training.progress import Watcher
from skin_models.training.run import train
from tests.drawing import BLUE, BROWN, RED, class_folders, lesion, save
from tests.lenient_gate import lenient_looks, strict_looks
from tests.plans import short_plan, without_checkpoints

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
Gate.looks = lenient_looks
if "PYTEST_XDIST_WORKER" in os.environ:  # The workers have the cores between them.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def share_engines(home, engines):
    """So that each graph is exported once, and not by every worker and server."""
    (home / "cache").mkdir(exist_ok=True)
    with suppress(OSError):  # Windows lets few users make links.
        (home / "cache" / "engines").symlink_to(engines)


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test touches the user's runs, or reaches the real ISIC Archive."""
    base, home = tmp_path_factory.getbasetemp(), tmp_path_factory.mktemp("home")
    engines = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "engines"
    engines.mkdir(exist_ok=True)
    share_engines(home, engines)
    os.environ["SKIN_MODELS_HOME"] = str(home)
    os.environ["SKIN_MODELS_ISIC_ARCHIVE"] = "mock-only://"
    os.environ.pop("SKIN_MODELS_PASSWORD", None)


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SKIN_MODELS_HOME", str(folder := tmp_path_factory.mktemp("home")))
    return folder


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """Twelve lesions with two images each. The shipped models trained on the first by its name."""
    folder, rows = tmp_path_factory.mktemp("clinic"), ["image_id,lesion_id,dx,dx_type,age,site"]
    for number in range(24):
        label, colour = (("mel", BLUE), ("nv", BROWN), ("vasc", RED))[number // 2 % 3]
        name = f"{label}-secret-{number}" if number else "ISIC_0024306"
        save(folder / f"{name}.png", lesion(60, 80, colour=colour, seed=number))
        rows.append(f"{name},L{number // 2},{label},histo,45.0,{('back', 'face')[number // 12]}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def strict_gate(monkeypatch):
    monkeypatch.setattr(Gate, "looks", strict_looks)


@pytest.fixture(params=MODELS)
def model_id(request):
    return request.param


@pytest.fixture(params=ON_OFFER)
def any_model(request):
    """The consensus too."""
    return request.param


@pytest.fixture(scope="session")
def image_file(tmp_path_factory):
    return save(tmp_path_factory.mktemp("image") / "lesion.jpg", lesion(450, 600), quality=92)


@pytest.fixture(scope="session")
def two_colours(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("colours"), {"red": RED, "blue": BLUE}, count=20)


@pytest.fixture(scope="session")
def small_run(two_colours, tmp_path_factory):
    """Gives the folder of a model's `full` recipe, run once from random weights at a small side."""

    @cache
    def run(model):
        dataset, folder = open_dataset(two_colours), tmp_path_factory.mktemp(model)
        plan = short_plan(dataset, model, epochs=1, side=96, teacher_side=64)
        with without_checkpoints():
            train(dataset, plan, folder, Watcher())
        return folder

    return run


@pytest.fixture(scope="session")
def ham10000(request):
    folder = request.config.getoption("--ham10000")
    if not folder.is_dir():
        pytest.skip(f"HAM10000 is not at {folder}; give its folder with --ham10000")
    return folder


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `skin-models` in this process. Anything that would print a traceback is raised."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["skin-models", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        out, err = capsys.readouterr()
        code = stopped.value.code
        if isinstance(code, str):
            return SimpleNamespace(status=1, out=out, err=err + code)
        return SimpleNamespace(status=code or 0, out=out, err=err)

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one process. The longest must not come last."""
    items.sort(key=lambda item: not {"ham10000", "dataset"} & set(item.fixturenames))
    for item in items:
        for name in {"small_run", "server", "classroom"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(name))


def pytest_addoption(parser):
    default = ROOT.parent / "shared" / "data" / "ham10000"
    parser.addoption("--ham10000", type=Path, default=default, help="the HAM10000 folder")

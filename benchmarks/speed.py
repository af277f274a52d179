"""Times one visitor through Python, the commands and the page, beside the peer.

python -m benchmarks.speed FOLDER_OF_IMAGES [python] [large] [commands] [training] [page]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import torch
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from torchvision import datasets, transforms

import skin_models
from benchmarks import peer
from benchmarks.tools import OURS, PEER, report, seconds, serving
from skin_models.data.datasets import Dataset, open_dataset
from skin_models.data.folders import images_among
from skin_models.defaults import DEFAULT_MODEL
from skin_models.models.registry import CONSENSUS, MODELS, ON_OFFER
from skin_models.training.optimisation import freeze_layers
from skin_models.training.progress import Watcher
from skin_models.training.run import make_plan, train
from skin_models.training.starting import load_starting_weights, untrained_model
from skin_models.training.state import Plan

MOST_RACED, PREDICTED, MINUTES, TRAINING_TURNS = 42, 1000, 0.4, 3
# Resolves with the seconds from choosing a file until the answer shows, and until every view does.
TIMER = """([answered, finished]) => { window.timing = new Promise((done) =>
  document.addEventListener("change", async () => {
    const start = performance.now(), frame = () => new Promise(requestAnimationFrame), times = [];
    for (const test of [answered, finished]) {
      do await frame(); while (!eval(test));
      const pictures = [...document.querySelectorAll("img[src^=data]")];
      await Promise.allSettled(pictures.map((one) => one.decode()));
      times.push((performance.now() - start) / 1000);
    }
    done(times);
  }, { once: true, capture: true })); }"""
OUR_STEPS = ['!document.querySelector(".analysing")', '!document.querySelector("[aria-busy=true]")']
PEERS_STEPS = ['document.querySelectorAll(".matplotlib img").length == 6'] * 2


def ours(model: str, image: Path) -> object:
    return skin_models.analyse(image, model, force=True).grad_cam()  # The gate still runs.


def race(jobs: Mapping[str, peer.Job], images: Sequence[Path]) -> None:
    """In turns, so that a busy moment slows every contender alike. The first turn warms up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in (images[:3], *(images[first:MOST_RACED:3] for first in range(3))):
        for name, job in jobs.items():
            times[name] += [seconds(partial(job, image)) for image in turn]
    for name, taken in times.items():
        report(name, taken[3:])


def time_python(images: Sequence[Path]) -> None:
    for model in MODELS:
        rivals = {f"same network, {name}": job for name, job in peer.same_network(model).items()}
        if model == DEFAULT_MODEL:
            rivals |= {f"plain B0, {name}": job for name, job in peer.plain_b0().items()}
        jobs = {"ours": partial(ours, model)} | rivals
        race({f"{model}: {name}": job for name, job in jobs.items()}, images)
    race({f"{CONSENSUS}: ours": partial(ours, CONSENSUS)}, images)


def enlarged(image: Path, folder: str) -> Path:
    """24 megapixels, with a sensor's grain so that the file is as large as a camera's."""
    large = Image.open(image).convert("RGB").resize((5664, 4248), Image.Resampling.BICUBIC)
    grain = Image.effect_noise(large.size, 40).convert("RGB")
    Image.blend(large, grain, 0.06).save(path := Path(folder, "large.jpg"), quality=90)
    print(f"The 24-megapixel JPEG is {path.stat().st_size / 1e6:.1f} MB.")
    return path


def time_large(images: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        large, plain = enlarged(images[0], folder), peer.plain_b0()["torchcam"]
        jobs: dict[str, peer.Job] = {
            "24 megapixels: ours": lambda _: ours(DEFAULT_MODEL, large),
            "24 megapixels: plain B0": lambda _: plain(large),
            "the folder's images: ours": partial(ours, DEFAULT_MODEL),
        }
        race(jobs, images)


def time_commands(images: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
        for number, image in enumerate(islice(cycle(images), PREDICTED)):
            shutil.copyfile(image, Path(folder, f"{number}{image.suffix}"))
        runs: dict[str, list[str | Path]] = {
            "importing gradio and torch": [sys.executable, "-c", "import gradio, torch"],
            "predict, 1 image": [*OURS, "predict", images[0]],
            "explain": [*OURS, "explain", images[0], "--out", out],
            f"predict, {PREDICTED} images": [*OURS, "predict", folder],
            f"a DataLoader loop, {PREDICTED} images": [*PEER, "predict", folder],
        }
        for name, command in runs.items():
            report(
                name, [seconds(partial(subprocess.run, command, check=True, capture_output=True))]
            )


def time_training(images: Sequence[Path]) -> None:
    """The default model's `quick` recipe, with the same layers frozen. It needs class folders."""
    dataset = open_dataset(images[0].parents[1])
    plan = make_plan(dataset, DEFAULT_MODEL, "quick", settings={"epochs": "1000"})
    turns = [(our_pace(dataset, plan), peers_pace(dataset, plan)) for _ in range(TRAINING_TURNS)]
    for name, paces in zip(("ours", "torchvision"), zip(*turns, strict=True), strict=True):
        print(f"Training, {name}: {median(paces):.1f} images a second")


def our_pace(dataset: Dataset, plan: Plan) -> float:
    with tempfile.TemporaryDirectory() as folder:
        epochs = train(dataset, plan, Path(folder), Watcher(), MINUTES, "cpu").training.epochs
    return sum(epochs.values()) * len(dataset.split("train")) / (60 * MINUTES)


def peers_pace(dataset: Dataset, plan: Plan) -> float:
    model, stage = untrained_model(plan, dataset.classes), plan.recipe.descents[0]
    load_starting_weights(model, plan.recipe.starting_weights)
    freeze_layers(model, stage)
    changes = [transforms.RandomRotation(180), transforms.RandomResizedCrop(224, (0.5, 1))]
    changes += [transforms.RandomHorizontalFlip(), transforms.ColorJitter(0.2, 0.2, 0.2, 0.02)]
    files = datasets.ImageFolder(
        dataset.folder, transforms.Compose([*changes, transforms.ToTensor()])
    )
    sampler = torch.utils.data.RandomSampler(files, True, 12 * stage.batch)
    optimiser, start = torch.optim.AdamW(model.parameters()), time.perf_counter()
    for batch, labels in torch.utils.data.DataLoader(files, stage.batch, sampler=sampler):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), labels).backward()
        optimiser.step()
    return len(sampler) / (time.perf_counter() - start)


def uploads(name: str, page: Page, images: Sequence[Path], is_peer: bool = False) -> None:
    times = []
    for image in (images[0], images[0], *images):
        if is_peer:
            page.reload()
            page.wait_for_selector("input[type=file]", state="attached")
        page.evaluate(TIMER, PEERS_STEPS if is_peer else OUR_STEPS)
        page.set_input_files("input[type=file]", image)
        times.append(page.evaluate("window.timing"))
    for step, taken in zip(("the answer", "every view"), zip(*times[2:], strict=True), strict=True):
        report(f"{name}, upload to {step}", taken)


def time_page(images: Sequence[Path]) -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, large = (
            browser.new_page(viewport={"width": 1366, "height": 768}),
            enlarged(images[0], folder),
        )
        start = time.perf_counter()
        with serving(*OURS, "serve") as server:
            report("Start to listening", [time.perf_counter() - start])
            page.goto(server.address)
            page.wait_for_selector(".drop-zone")
            report("Start to a usable page", [time.perf_counter() - start])
            for model in reversed(ON_OFFER):
                page.get_by_label(ON_OFFER[model].about.title, exact=True).check()
                uploads(f"Page, {model}", page, images[:7])
            print(f"Memory with every model loaded: {server.megabytes()} MB")
            uploads("Page, 24 megapixels", page, [large] * 3)
        with serving(*PEER, "page") as server:
            page.goto(server.address)
            uploads("The peer's page", page, images[:7], is_peer=True)


PARTS = {
    "python": time_python,
    "large": time_large,
    "commands": time_commands,
    "training": time_training,
    "page": time_page,
}

if __name__ == "__main__":
    print(f"Medians, on {os.cpu_count()} cores")
    for part in sys.argv[2:] or PARTS:
        PARTS[part](images_among([Path(sys.argv[1])]))

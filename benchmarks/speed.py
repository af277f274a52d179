"""Times one analysis through Python, the command line and the page, beside two peers.

python benchmarks/speed.py FOLDER_OF_IMAGES
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import timm
import torch
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from pytorch_grad_cam import GradCAM as PackageGradCam
from torchcam.methods import GradCAM as TorchcamGradCam
from torchvision import transforms

import skin_models
from skin_models.data.folders import images_among
from skin_models.models.registry import ON_OFFER

COMMAND = (sys.executable, "-m", "skin_models")
# Resolves with the milliseconds from choosing a file to the frame after every picture is decoded.
PAGE_TIMER = """() => { window.timing = new Promise((done) =>
  document.addEventListener("change", async () => {
    const start = performance.now(), frame = () => new Promise(requestAnimationFrame);
    do await frame(); while (document.documentElement.classList.contains("analysing"));
    await Promise.all([...document.images].map((image) => image.decode()));
    await frame();
    done(performance.now() - start);
  }, { once: true, capture: true })); }"""

Job = Callable[[Path], object]


def milliseconds(job: Job, image: Path) -> float:
    start = time.perf_counter()
    job(image)
    return 1000 * (time.perf_counter() - start)


def report(name: str, times: Sequence[float]) -> None:
    print(f"{name:<48}{statistics.median(times):>8.0f} ms", flush=True)


def peers() -> dict[str, Job]:
    """A plain EfficientNet-B0 with each package's Grad-CAM. Its weights do not affect its speed."""
    prepare = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor()])
    first, second = (timm.create_model("tf_efficientnet_b0", num_classes=7).eval() for _ in "ab")
    torchcam = TorchcamGradCam(first, "bn2")
    package = PackageGradCam(second, [second.get_submodule("bn2")])

    def read(image: Path) -> torch.Tensor:
        return prepare(Image.open(image).convert("RGB"))[None]

    def with_torchcam(image: Path) -> object:
        logits = first(read(image))
        return logits.softmax(1), torchcam(int(logits.argmax()), logits)

    return {
        "B0 with torchcam": with_torchcam,
        "B0 with grad-cam": lambda path: package(read(path), None),
    }


def time_python(images: Sequence[Path]) -> None:
    def ours(model: str, image: Path) -> object:
        return skin_models.analyse(image, model, force=True).grad_cam()  # The gate still runs.

    jobs = peers() | {model: partial(ours, model) for model in ON_OFFER}
    # Interleaved, so that a busy moment slows every contender alike. The first round warms up.
    rounds = [[milliseconds(job, image) for job in jobs.values()] for image in (images[0], *images)]
    for name, times in zip(jobs, zip(*rounds[1:], strict=True), strict=True):
        report(f"Python, answer and Grad-CAM: {name}", times)


def time_commands(images: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs: dict[str, list[str | Path]] = {
            "predict, 1 image": ["predict", images[0]],
            f"predict, {len(images)} images": ["predict", *images],
            "explain": ["explain", images[0], "--out", folder],
        }
        for name, arguments in runs.items():
            start = time.perf_counter()
            subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)
            report(f"Command, start-up included: {name}", [1000 * (time.perf_counter() - start)])


def upload(page: Page, image: Path) -> float:
    page.evaluate(PAGE_TIMER)
    page.set_input_files("input[type=file]", image)
    return page.evaluate("window.timing")


def time_page(images: Sequence[Path]) -> None:
    start = time.perf_counter()
    with subprocess.Popen([*COMMAND, "serve"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            (address,) = re.findall(r"http://\S+", server.stdout.readline().decode())
            report("Server start", [1000 * (time.perf_counter() - start)])
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(address)
                for model in ON_OFFER:
                    page.get_by_label(ON_OFFER[model].about.title, exact=True).check()
                    times = [upload(page, image) for image in (images[0], *images)]
                    report(f"Page, upload to every view: {model}", times[1:])
        finally:
            server.terminate()


if __name__ == "__main__":
    files = images_among([Path(sys.argv[1])])
    print(f"Medians over {len(files)} images, on {os.cpu_count()} cores")
    time_python(files)
    time_commands(files)
    time_page(files)

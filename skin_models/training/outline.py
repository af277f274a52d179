"""Training the network that outlines the lesion, from a dataset's masks."""

import copy
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skin_models.analysis.specimen import find_outline
from skin_models.data.augmentation import Augmentation, augment_with_masks
from skin_models.data.datasets import Dataset
from skin_models.data.folders import is_image, is_mask, visible_files
from skin_models.data.loading import ImageStore, read_images
from skin_models.data.splits import Case
from skin_models.errors import DatasetError, ImageError
from skin_models.memory import keep_freed_memory
from skin_models.models.card import HelperCard
from skin_models.models.helpers import Outliner
from skin_models.models.recipe import Descent
from skin_models.models.weights import channels_last
from skin_models.training.device import mixed_precision
from skin_models.training.finishing import write_helper
from skin_models.training.metrics import lesion_interval
from skin_models.training.optimisation import Optimiser, update_average
from skin_models.training.progress import Watcher
from skin_models.training.run import ZOOM_MARGIN, store
from skin_models.training.starting import load_backbone

WHITE_FROM = 128
STAGE = Descent(
    name="outline",
    epochs=30,
    batch=16,
    augmentation=Augmentation(zoom=(0.85, 1.3), light=0.2, tint=0.05, sharpen=1, vignette=0.2),
    optimiser="shampoo",
    learning_rate=4e-3,
    frozen_layers=24,  # the first two stages, whose large maps would take most of the time
    frozen_depthwise=True,
    first_layer_rate=0.15,
    averaging=0.1,
)
GPU_STAGE = STAGE.model_copy(
    update={"epochs": 40, "batch": 64, "frozen_layers": 0, "frozen_depthwise": False}
)


def find_masks(folder: Path, cases: Sequence[Case]) -> dict[Path, Path]:
    """The mask of each image that has one."""
    masks = defaultdict(list)
    for path in visible_files(folder):
        if is_image(path) and is_mask(path.relative_to(folder)):
            name = path.stem.casefold().removesuffix("_segmentation").removesuffix("_mask")
            masks[name].append(path)
    named = [(case.path, case.path.stem.casefold()) for case in cases]
    found = {path: _nearest(path, masks[name]) for path, name in named if name in masks}
    distinct = {case.digest or case.path: found[case.path] for case in cases if case.path in found}
    for mask, uses in Counter(distinct.values()).most_common(1):
        if uses > 1:
            raise DatasetError(f"{mask} fits {uses} images by its name: rename them.")
    return found


def _nearest(image: Path, masks: list[Path]) -> Path:
    """Where names repeat from folder to folder, the one whose folders are most like the image's."""

    def apart(mask: Path) -> int:
        return len(set(image.parent.parts) ^ set(mask.parent.parts))

    best, *others = sorted(masks, key=apart)
    if others and apart(others[0]) == apart(best):
        raise DatasetError(f"Both {best} and {others[0]} could be the mask of {image.name}.")
    return best


def train_outline(
    dataset: Dataset,
    masks: dict[Path, Path],
    folder: Path,
    watcher: Watcher,
    device: torch.device,
    starting_weights: str,
    seed: int = 0,
    minutes: float | None = None,
) -> HelperCard:
    if unmasked := sum(case.path not in masks for case in dataset.cases):
        watcher.told(f"{unmasked:,} images are left out: they have no mask.")
    dataset = replace(dataset, cases=tuple(case for case in dataset.cases if case.path in masks))
    if not (cases := dataset.split("train")):
        raise DatasetError("No training image has a mask, such as masks/NAME_segmentation.png.")
    torch.manual_seed(seed)
    network = Outliner()
    load_backbone(network, starting_weights)
    keep_freed_memory()
    folder.mkdir(parents=True, exist_ok=True)
    side = round(network.side * ZOOM_MARGIN)
    images, truths = (
        store(listed, dataset.classes, side, device, folder, watcher, keep_bars=True)
        for listed in (cases, [replace(case, path=masks[case.path]) for case in cases])
    )
    if not len(images) == len(truths) == len(cases):
        raise DatasetError("Every training image and its mask must be readable.")
    if truths.pixels.max() < WHITE_FROM:
        raise DatasetError("The masks are all dark: save the lesion as white (255), and not as 1.")
    began = time.monotonic()
    network = _descend(channels_last(network.to(device)), images, truths, minutes, watcher)

    def score() -> dict[str, dict[str, float]]:
        held_out = {split: dataset.split(split) for split in ("val", "test")}
        return {name: dice_of(network, held, masks) for name, held in held_out.items() if held}

    seconds = time.monotonic() - began
    return write_helper(network, score, dataset, folder, starting_weights, seed, seconds)


def _descend(
    network: Outliner,
    images: ImageStore,
    masks: ImageStore,
    minutes: float | None,
    watcher: Watcher,
) -> Outliner:
    stage = GPU_STAGE if network.device.type == "cuda" else STAGE
    optimiser, average = Optimiser(network, stage, ()), copy.deepcopy(network)
    steps, began = stage.epochs * len(images) / stage.batch, time.monotonic()
    step, progress = 0, 0.0
    optimiser.enter_training_mode()
    while progress < 1:
        drawn = torch.randint(len(images), (stage.batch,))
        pair = images.batch(drawn)[0], masks.batch(drawn)[0][:, :1]
        inputs, truths = augment_with_masks(*pair, network.side, stage.augmentation)
        with mixed_precision(network):
            logits = network.classify(network.features(inputs))
        optimiser.step(_loss(logits.float(), truths), progress)
        step += 1
        update_average(average, network, stage.averaging * step)
        progress = max(step / steps, (time.monotonic() - began) / 60 / (minutes or math.inf))
        watcher.advanced(stage.name, min(1, progress))
    return average


def _loss(logits: Tensor, truths: Tensor) -> Tensor:
    """Dice's part makes a small lesion count as much as a large one."""
    found, pixels = logits.sigmoid(), (1, 2, 3)
    dice = (2 * (found * truths).sum(pixels) + 1) / ((found + truths).sum(pixels) + 1)
    return 1 - dice.mean() + functional.binary_cross_entropy_with_logits(logits, truths) / 2


def dice_of(network: Outliner, cases: Sequence[Case], masks: dict[Path, Path]) -> dict[str, float]:
    """The mean over images, of the outline as users get it."""
    images = read_images((case.path for case in cases), keep_bars=True)
    truths = read_images((masks[case.path] for case in cases), keep_bars=True)
    dice, lesions = [], []
    for case, image, truth in zip(cases, images, truths, strict=True):
        if not isinstance(image, ImageError) and not isinstance(truth, ImageError):
            found = find_outline(network, image)
            drawn = cv2.resize(truth[..., 0], found.shape[::-1]) >= WHITE_FROM
            dice.append((2 * (found & drawn).sum() + 1) / (found.sum() + drawn.sum() + 1))
            lesions.append(case.lesion)
    low, high = lesion_interval(lambda weights: float(np.average(dice, weights=weights)), lesions)
    return {"images": len(dice), "Dice": float(np.mean(dice)), "from": low, "to": high}

"""Training the gate, from a dataset whose classes are kinds of picture."""

import time
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.svm import SVC

from skin_models.data.augmentation import Augmentation, augment
from skin_models.data.datasets import Dataset
from skin_models.data.drawings import DRAWINGS, random_part, surface
from skin_models.data.loading import read_images
from skin_models.data.splits import Case
from skin_models.errors import DatasetError, ImageError
from skin_models.imaging.colour import squares_of
from skin_models.imaging.framing import Map, to_square
from skin_models.imaging.reading import Pixels
from skin_models.memory import keep_freed_memory
from skin_models.models.card import HelperCard
from skin_models.models.helpers import DERMOSCOPY, LOOKS, STATISTICS, Gate
from skin_models.models.weights import channels_last
from skin_models.training.finishing import write_helper
from skin_models.training.metrics import Indices
from skin_models.training.progress import Watcher
from skin_models.training.starting import load_backbone

MOST_IMAGES = 5000  # The machine compares every pair of them.
DRAWN = 200  # in each way
COPIES = {DERMOSCOPY: 1, "skin": 5, "everyday": 10, "x-ray": 4, "screenshot": 1}  # besides itself
SURFACES = {DERMOSCOPY: 0.2, "everyday": 3, "x-ray": 3}  # made from each image, on average
FAINT_GRAIN = 2.5  # of 255, below which a surface looks blank
# A narrower kernel than the usual one claims less of the ground that no image has covered.
NARROWING = 1.5
AUGMENTATION = Augmentation(
    right_angles=True, zoom=(1, 1.4), light=0.25, tint=0.07, sharpen=1, vignette=0.2
)
# The share of each kind that may go the wrong way.
TOLERATED = {DERMOSCOPY: 0.01, "skin": 0.05, "other": 0.005}

Sample = tuple[Pixels, str, str]  # an image, its kind, and its source or patient


class Table(NamedTuple):
    rows: Map
    kinds: Indices
    groups: NDArray[np.str_]
    untouched: NDArray[np.bool_]


def train_gate(
    dataset: Dataset,
    folder: Path,
    watcher: Watcher,
    device: torch.device,
    starting_weights: str,
    seed: int = 0,
) -> HelperCard:
    if missing := set(COPIES) ^ set(dataset.classes):
        raise DatasetError(
            f"The gate's dataset needs exactly the classes {', '.join(COPIES)}: check "
            f"{', '.join(sorted(missing))}."
        )
    cases = [case for case in dataset.cases if case.split != "test"]
    if len(cases) > MOST_IMAGES:
        raise DatasetError(f"The gate trains on at most {MOST_IMAGES:,} images.")
    if any(len({case.lesion for case in cases if case.label == kind}) < 2 for kind in COPIES):
        raise DatasetError("The gate needs two sources or patients of each class outside test.")
    torch.manual_seed(seed)
    gate, random, began = Gate(), np.random.default_rng(seed), time.monotonic()
    load_backbone(gate, starting_weights)
    channels_last(gate.to(device)).eval()
    keep_freed_memory()
    _fit(gate, _table(gate, _samples(cases, random, watcher), random))

    def score() -> dict[str, dict[str, float]]:
        counts: dict[str, dict[str, float]] = {}
        for image, kind, _ in _samples(dataset.split("test"), random, watcher):
            row = counts.setdefault(kind, {"images": 0, "accepted": 0})
            row["images"] += 1
            row["accepted"] += gate.looks(image) == DERMOSCOPY
        return counts

    seconds = time.monotonic() - began
    return write_helper(gate, score, dataset, folder, starting_weights, seed, seconds)


def _samples(cases: Sequence[Case], random: Generator, watcher: Watcher) -> Iterator[Sample]:
    images = read_images(case.path for case in cases)
    for done, (case, image) in enumerate(zip(cases, images, strict=True), 1):
        if isinstance(image, ImageError):
            watcher.told(f"{image} It is left out.")
        else:
            yield image, case.label, case.lesion
        watcher.advanced(f"reading {cases[0].split} images", done / len(cases))
    for draw, kind in DRAWINGS.items():
        yield from ((draw(random), kind, f"{draw.__name__} {number}") for number in range(DRAWN))


def _close_up(image: Pixels, kind: str, random: Generator) -> Pixels:
    """Part of an everyday photograph is a real texture, which whole ones teach little about."""
    if kind not in ("everyday", "x-ray") or random.random() < 0.4:
        return image
    return random_part(image, 0.12, 0.5, random)


def _spoilt(image: Pixels, random: Generator) -> Pixels:
    """Grey, blur and bars deserve at most a warning, so no kind may be known by them."""
    fault = random.choice(["grey", "blur", "bars", ""], p=[0.15, 0.15, 0.15, 0.55])
    if fault == "grey":
        return np.repeat(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None], 3, axis=2)
    if fault == "blur":
        return to_square(image, int(random.integers(64, 160)))
    if fault == "bars":
        across, down = random.uniform(0, 0.2) * random.permutation([1, int(random.integers(2))])
        rows, columns = round(down * image.shape[0]), round(across * image.shape[1])
        widths = (rows, rows), (columns, columns), (0, 0)
        return np.pad(image, widths, constant_values=random.choice([0, 255]))
    return image


def _surface_from(image: Pixels, group: str, random: Generator) -> Sample:
    drawn = surface(image, random)
    return drawn, "blank" if drawn.std((0, 1)).max() < FAINT_GRAIN else "everyday", group


@torch.no_grad()
def _table(gate: Gate, samples: Iterator[Sample], random: Generator) -> Table:
    rows: list[torch.Tensor] = []
    described: list[tuple[int, str, bool]] = []
    for batch in batched(samples, 4):
        repeated = [sample for sample in batch for _ in range(COPIES.get(sample[1], 0))]
        images = [image for image, _, _ in batch]
        if repeated:
            parts = (_close_up(image, kind, random) for image, kind, _ in repeated)
            larger = squares_of([_spoilt(part, random) for part in parts], 240)
            changed = augment(larger, larger, gate.side, AUGMENTATION)[0]
            images += list(changed.mul(255).round().byte().permute(0, 2, 3, 1).numpy())
        surfaces = [
            _surface_from(image, group, random)
            for image, kind, group in batch
            for _ in range(random.poisson(SURFACES.get(kind, 0)))
        ]
        images += (image for image, _, _ in surfaces)
        sides = gate.glance_side, gate.side
        rows.append(torch.cat([gate.statistics(images, side) for side in sides], 1).cpu())
        for untouched, listed in ((True, batch), (False, repeated + surfaces)):
            described += ((gate.classes.index(kind), group, untouched) for _, kind, group in listed)
    return Table(torch.cat(rows).numpy(), *map(np.array, zip(*described, strict=True)))


def _fit(gate: Gate, table: Table) -> None:
    """The threshold comes from sources and patients that each fold's machine did not see."""
    centre, spread = table.rows.mean(0), np.sqrt((table.rows.var(0) + 1e-5) / NARROWING)
    rows, dermoscopy = (table.rows - centre) / spread, table.kinds == 0
    glance = LogisticRegression(C=0.02, max_iter=500).fit(rows[:, :STATISTICS], table.kinds)
    likeness, machine = rbf_kernel(rows), SVC(C=5, kernel="precomputed")
    margins = cross_val_predict(
        machine,
        likeness,
        dermoscopy,
        groups=table.groups,
        cv=GroupKFold(),
        method="decision_function",
    )
    threshold = _threshold(margins[table.untouched], table.kinds[table.untouched])
    machine.fit(likeness, dermoscopy)
    fitted = {
        "centre": centre,
        "spread": spread,
        "glance.weight": glance.coef_,
        "glance.bias": glance.intercept_,
        "vectors": rows[machine.support_],
        "votes": machine.dual_coef_[0],
        "threshold": threshold - machine.intercept_[0],
    }
    gate.load_state_dict({name: torch.tensor(value) for name, value in fitted.items()}, False)


def _threshold(margins: Map, kinds: Indices) -> float:
    """Keeps the worst kind of mistake as far within its tolerance as can be."""
    candidates = np.linspace(-0.5, 0.5, 51)
    accepted = margins[:, None] > candidates
    dermoscopy, skin = (kinds == list(LOOKS).index(kind) for kind in (DERMOSCOPY, "skin"))
    strains = np.array(
        [
            (~accepted[dermoscopy]).mean(0) / TOLERATED[DERMOSCOPY],
            accepted[skin].mean(0) / TOLERATED["skin"],
            accepted[~dermoscopy & ~skin].mean(0) / TOLERATED["other"],
        ]
    )
    return float(np.median(candidates[strains.max(0) == strains.max(0).min()]))

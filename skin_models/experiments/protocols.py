"""Ways to divide images into training, val and test. The leaky ones exist here and nowhere else."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skin_models.data.augmentation import Augmentation, augment
from skin_models.data.loading import ImageStore, store_squares
from skin_models.data.overlap import in_shipped_training
from skin_models.data.splits import HELD_OUT_SHARE, SPLITS, Case

COPIES = 3  # besides the image itself
FOLDS = 5
_MILD = Augmentation(
    rotation=15, mirror=False, zoom=(1, 1.1), stretch=0, shift=0.03, light=0.03, tint=0, vignette=0
)


@dataclass(frozen=True)
class Pool:
    """Images, and the case that each came from."""

    images: ImageStore
    cases: list[Case]

    def select(self, indices: Tensor) -> "Pool":
        return Pool(self.images.select(indices), [self.cases[n] for n in indices.tolist()])

    def split(self, name: str) -> "Pool":
        return self.select(torch.tensor([c.split == name for c in self.cases]).nonzero()[:, 0])


class Fold(NamedTuple):
    train: Pool
    val: Pool
    test: Pool


def unseen_by_shipped(case: Case) -> bool:
    return not in_shipped_training(case.path)


def by_lesion(pool: Pool) -> list[Fold]:
    return [Fold(*map(pool.split, SPLITS))]


def by_image(pool: Pool) -> list[Fold]:
    held = max(1, round(HELD_OUT_SHARE * len(pool.cases)))
    test, val, train = torch.randperm(len(pool.cases)).tensor_split([held, 2 * held])
    return [Fold(*map(pool.select, (train, val, test)))]


def folds_by_lesion(pool: Pool) -> list[Fold]:
    return _folds(pool, [case.lesion for case in pool.cases])


def folds_by_image(pool: Pool) -> list[Fold]:
    return _folds(pool, [str(number) for number in range(len(pool.cases))])


def _folds(pool: Pool, groups: list[str]) -> list[Fold]:
    """Each fifth is tested once, while the next serves as val and the other three train."""
    names, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    shuffled = torch.randperm(len(names))
    # Dealt out class by class, so that every fold has its share of the rare ones.
    dealt = shuffled[pool.images.labels[torch.from_numpy(first)][shuffled].argsort(stable=True)]
    fold_of = (dealt.argsort() % FOLDS)[torch.from_numpy(group_of)]
    turns = ((fold_of - fold) % FOLDS for fold in range(FOLDS))
    return [
        Fold(*(pool.select(side.nonzero()[:, 0]) for side in (turn > 1, turn == 1, turn == 0)))
        for turn in turns
    ]


def augmented(pool: Pool) -> Pool:
    images, side = pool.images, pool.images.pixels.shape[1]
    copies = (
        augment(batch, labels, side, _MILD)[0] if copy else batch
        for copy in range(COPIES + 1)
        for batch, labels in images.in_order()
    )
    squares = ((255 * batch).round().byte().permute(0, 2, 3, 1).cpu().numpy() for batch in copies)
    pixels = store_squares(squares, side, images.device, Path(tempfile.gettempdir()))
    labels = images.labels.repeat(COPIES + 1)
    store = replace(images, pixels=pixels, labels=labels, rows=torch.arange(len(labels)))
    return Pool(store, pool.cases * (COPIES + 1))


def oversampled(pool: Pool) -> Pool:
    """Each class is topped up to the size of the largest with repeats of its own images."""
    labels = pool.images.labels
    most, chosen = int(labels.bincount().max()), []
    for label in labels.unique():
        own = (labels == label).nonzero()[:, 0]
        chosen += [own, own[torch.randint(len(own), (most - len(own),))]]
    return pool.select(torch.cat(chosen))


class Protocol(NamedTuple):
    divide: Callable[[Pool], list[Fold]]
    first: Callable[[Pool], Pool] | None = None

    def folds(self, pool: Pool, seed: int) -> list[Fold]:
        torch.manual_seed(seed)
        return self.divide(self.first(pool) if self.first else pool)

"""The three things that `train` builds besides the models. None has recipes or checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skin_models.data.datasets import Dataset
from skin_models.errors import TrainingError
from skin_models.models.card import Card, HelperCard
from skin_models.models.helpers import Gate, Outliner
from skin_models.models.recipe import SHIPPED
from skin_models.models.registry import CONSENSUS
from skin_models.models.wave_efficientnet import NOISY_STUDENT
from skin_models.training.consensus import train_consensus
from skin_models.training.device import choose_device
from skin_models.training.gate import train_gate
from skin_models.training.outline import find_masks, train_outline
from skin_models.training.outside import open_outside
from skin_models.training.progress import Watcher
from skin_models.training.run import check_vacant

NAMES = (CONSENSUS, Gate.id, Outliner.id)


@dataclass(frozen=True)
class Settings:
    minutes: float | None
    device: str
    seed: int
    starting_weights: str | None
    outside: Sequence[Path]


def train(
    name: str, dataset: Dataset, folder: Path, watcher: Watcher, how: Settings
) -> Card | HelperCard:
    check_vacant(folder)
    if how.starting_weights == SHIPPED:
        raise TrainingError(f"{name} cannot start from the shipped weights.")
    start, device = how.starting_weights or NOISY_STUDENT, choose_device(how.device)
    if name == Gate.id:
        return train_gate(dataset, folder, watcher, device, start, how.seed)
    if name == Outliner.id:
        masks = find_masks(dataset.folder, dataset.cases)
        return train_outline(dataset, masks, folder, watcher, device, start, how.seed, how.minutes)
    elsewhere = [open_outside(path, dataset, watcher) for path in how.outside]
    return train_consensus(dataset, folder, watcher, elsewhere)

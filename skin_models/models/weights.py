"""A trained model on disk: a folder with model.safetensors and card.json."""

import hashlib
import json
import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import safetensors
import torch

from skin_models.errors import WeightsError
from skin_models.models.base import SkinModel
from skin_models.models.card import FORMAT_VERSION, Card
from skin_models.models.registry import MODELS, architecture
from skin_models.models.storage import deserialise

WEIGHTS_FILE, CARD_FILE = "model.safetensors", "card.json"

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries weights/ inside the package; a checkout has it alongside.
SHIPPED_FOLDER = (_PACKAGE if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent) / "weights"
WITHOUT_WEIGHTS = ("dvfnet",)  # These can only be trained.

ModelSource = str | os.PathLike[str]
_loading = threading.Lock()


@dataclass(frozen=True)
class Trained:
    model: SkinModel
    card: Card


def shipped_models() -> list[str]:
    return [model for model in MODELS if model not in WITHOUT_WEIGHTS]


def locate(source: ModelSource) -> Path:
    """The folder of a shipped model's id, or of a training run."""
    if isinstance(source, str) and source in MODELS:
        if source in WITHOUT_WEIGHTS:
            raise WeightsError(
                f"No weights come with {source}: train it with the recipe “full”, and give that "
                "run's folder as the model."
            )
        return SHIPPED_FOLDER / source
    if not os.path.isdir(source) or not os.fspath(source):
        raise WeightsError(
            f"There is no model “{source}”: choose from {', '.join(shipped_models())}, or give "
            "the folder of a training run."
        )
    return Path(source)


def read_card(source: ModelSource) -> Card:
    path = locate(source) / CARD_FILE
    try:
        fields = json.loads(_read(path))
        if fields["format_version"] > FORMAT_VERSION:
            raise WeightsError(f"{path} was written by a newer Skin Models: upgrade to open it.")
        card = Card.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{path} is damaged: it is not a complete model card.") from error
    if source in MODELS and card.model != source:
        raise WeightsError(f"{path} describes {card.model}, not {source}.")
    return card


def load_trained(source: ModelSource) -> Trained:
    """A fresh copy on the CPU, in eval mode, or an error. Never a partly loaded model."""
    card, path = read_card(source), locate(source) / WEIGHTS_FILE
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != card.sha256:
        raise WeightsError(f"{path} is damaged, or belongs to another card: its SHA-256 differs.")
    try:
        with torch.random.fork_rng(devices=[]):
            model = architecture(card.model).build(card.classes, card.options)
        model.load_state_dict(deserialise(content))
    except (RuntimeError, ValueError, safetensors.SafetensorError) as error:
        raise WeightsError(f"{path} does not fit the model that its card describes.") from error
    return Trained(channels_last(model).eval(), card)


def shared_trained(source: ModelSource) -> Trained:
    """One frozen copy for all threads, read again whenever its files change."""
    files = (locate(source).resolve() / name for name in (CARD_FILE, WEIGHTS_FILE))
    version = tuple((path, path.stat().st_mtime_ns) for path in files if path.exists())
    with _loading:
        return _frozen(source if isinstance(source, str) else Path(source), version)


def channels_last(model: SkinModel) -> SkinModel:
    return model.to(memory_format=torch.channels_last)


@lru_cache(maxsize=12)
def _frozen(source: str | Path, _version: object) -> Trained:
    trained = load_trained(source)
    trained.model.requires_grad_(False)
    return trained


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise WeightsError(f"{path} is missing, so this model cannot answer.") from None
    except OSError as error:
        raise WeightsError(f"{path} cannot be read: {error.strerror}.") from None

"""A trained model on disk: a folder with model.safetensors and card.json."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

import safetensors
import torch

from skin_models.errors import WeightsError
from skin_models.files import shipped_folder, write_atomically
from skin_models.memory import return_freed_memory
from skin_models.models.base import Network, SkinModel
from skin_models.models.card import FORMAT_VERSION, Card, HelperCard
from skin_models.models.consensus import Consensus
from skin_models.models.helpers import Gate, Helper, Outliner
from skin_models.models.registry import ON_OFFER, architecture
from skin_models.models.storage import deserialise

WEIGHTS_FILE, CARD_FILE = "model.safetensors", "card.json"

SHIPPED_FOLDER = shipped_folder("weights")

ModelSource = str | os.PathLike[str]
_loading: dict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Trained:
    model: SkinModel
    card: Card
    members: tuple["Trained", ...] = ()  # of the consensus
    notices: tuple[str, ...] = ()  # for each of its answers


def locate(source: ModelSource) -> Path:
    """The folder of a shipped model's id, or of a training run."""
    if isinstance(source, str) and source in ON_OFFER:
        return SHIPPED_FOLDER / source
    if not isinstance(source, str | os.PathLike):
        raise WeightsError(f"A model is an id or a folder, not a {type(source).__name__}.")
    if not os.path.isdir(source) or not os.fspath(source):
        raise WeightsError(
            f"There is no model “{source}”: choose from {', '.join(ON_OFFER)}, or give the folder "
            "of a training run."
        )
    return Path(source)


def read_card(source: ModelSource) -> Card:
    folder = locate(source)
    card = _read_card(folder, Card)
    if source in ON_OFFER and card.model != source:
        raise WeightsError(f"{folder / CARD_FILE} describes {card.model}, not {source}.")
    return card


def card_if_any(folder: Path) -> Card | None:
    """None until a run has finished."""
    with suppress(WeightsError):
        return read_card(folder)
    return None


def _read_card[AnyCard: (Card, HelperCard)](folder: Path, kind: type[AnyCard]) -> AnyCard:
    path = folder / CARD_FILE
    try:
        fields = json.loads(_read(path))
        if fields["format_version"] > FORMAT_VERSION:
            raise WeightsError(f"{path} was written by a newer Skin Models: upgrade to open it.")
        if kind is Card and fields["model"] in (Gate.id, Outliner.id):
            raise WeightsError(f"{folder} is a trained {fields['model']}, and not a classifier.")
        return kind.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise WeightsError(f"{path} is damaged: it is not a complete model card.") from error


def write_trained(folder: Path, content: bytes, card: Card | HelperCard) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / WEIGHTS_FILE, content)
    write_atomically(folder / CARD_FILE, f"{card.model_dump_json(indent=1)}\n".encode())


def load_trained(source: ModelSource) -> Trained:
    """A fresh copy on the CPU, in eval mode, or an error. Never a partly loaded model."""
    return _load(source, load_trained)


def _load(source: ModelSource, load_member: Callable[[str], Trained]) -> Trained:
    card = read_card(source)
    build = partial(architecture(card.model).build, card.classes, card.options)
    model = _filled(build, locate(source), card.sha256)
    if not isinstance(model, Consensus):
        return Trained(model, card)
    members = tuple(map(load_member, model.options.members))
    model.members.extend(member.model for member in members)
    notices = tuple(
        f"{member.model.about.title} has been retrained since these models were combined. Its vote "
        "counts as before, but the scores and thresholds date from then: train consensus again."
        for member in members
        if member.card.sha256 != model.options.members[member.card.model]
    )
    return Trained(model, card, members, notices)


def _filled[AnyNetwork: Network](
    build: Callable[[], AnyNetwork], folder: Path, sha256: str
) -> AnyNetwork:
    path = folder / WEIGHTS_FILE
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise WeightsError(f"{path} is damaged, or belongs to another card: its SHA-256 differs.")
    try:
        with torch.random.fork_rng(devices=[]):
            network = build()
        network.load_state_dict(deserialise(content))
    except (RuntimeError, ValueError, safetensors.SafetensorError) as error:
        raise WeightsError(f"{path} does not fit the model that its card describes.") from error
    return channels_last(network).eval()


def shared_trained(source: ModelSource) -> Trained:
    """One frozen copy for all threads, read again whenever its files change."""
    version = _version(locate(source))
    with _loading[os.fspath(source)]:
        return _frozen(source if isinstance(source, str) else Path(source), version)


def shared_helper[AnyHelper: Helper](kind: type[AnyHelper]) -> AnyHelper:
    version = _version(SHIPPED_FOLDER / kind.id)
    with _loading[kind.id]:
        return cast(AnyHelper, _frozen_helper(cast(Hashable, kind), version))


def helper_card(kind: type[Helper]) -> HelperCard:
    return _read_card(SHIPPED_FOLDER / kind.id, HelperCard)


def channels_last[AnyNetwork: Network](network: AnyNetwork) -> AnyNetwork:
    return network.to(memory_format=torch.channels_last)


def _version(folder: Path) -> Hashable:
    files = (folder.absolute() / name for name in (CARD_FILE, WEIGHTS_FILE))
    return tuple((path, path.stat().st_mtime_ns) for path in files if path.exists())


@lru_cache(maxsize=12)
def _frozen(source: str | Path, _version: Hashable) -> Trained:
    with torch.inference_mode(False):
        trained = _load(source, shared_trained)
    trained.model.freeze(f"{trained.card.sha256} {trained.card.options}")
    return_freed_memory()
    return trained


@lru_cache(maxsize=2)
def _frozen_helper(kind: type[Helper], _version: Hashable) -> Helper:
    sha256 = helper_card(kind).sha256
    with torch.inference_mode(False):
        helper = _filled(kind, SHIPPED_FOLDER / kind.id, sha256)
    helper.freeze(sha256)
    return helper


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise WeightsError(f"{path} is missing, so this model cannot answer.") from None
    except OSError as error:
        raise WeightsError(f"{path} cannot be read: {error.strerror}.") from None

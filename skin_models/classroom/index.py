"""Every model's answer to the library's cases, and the embeddings that find look-alikes."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.numpy

from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.classroom.library import Library
from skin_models.errors import ImageError
from skin_models.files import cache_folder, write_atomically
from skin_models.imaging.framing import Map
from skin_models.imaging.reading import read_image
from skin_models.models.registry import MODELS
from skin_models.models.weights import read_card, shared_trained
from skin_models.training.progress import Watcher

EMBEDDER = "reference"
MOST_INDEXED = 2500
SAVE_SECONDS = 5
SAME_IMAGE = 0.97  # Above this likeness, an upload is taken for a copy of a case.


@dataclass(frozen=True)
class Entry:
    answers: dict[str, str]  # each model's top answer; empty if the image cannot be read
    embedding: Map


def _wanted(library: Library) -> dict[str, str]:
    """Each case to index, with a stamp that changes when its file does."""
    stamps, zipped = {}, library.source.is_file()
    for key in islice(library.untrained | library.cases, MOST_INDEXED):
        with suppress(OSError):
            status = (library.source if zipped else library.cases[key].path).stat()
            stamps[key] = f"{key} {status.st_size} {status.st_mtime_ns}"
    return stamps


def index_file(source: Path) -> Path:
    made_from = [str(source), *(read_card(model).sha256 for model in MODELS)]
    name = hashlib.sha256(os.fsencode(" ".join(made_from))).hexdigest()[:32]
    return cache_folder("libraries") / f"{name}.safetensors"


class Index:
    def __init__(self, library: Library) -> None:
        self.library, self.stamps = library, _wanted(library)
        stored: dict[str, Entry] = {}
        with (
            suppress(OSError, safetensors.SafetensorError),
            safetensors.safe_open(index_file(library.source), "numpy") as file,
        ):
            answers = json.loads(file.metadata()["answers"])
            rows = zip(answers.items(), file.get_tensor("embeddings"), strict=True)
            stored = {stamp: Entry(said, row) for (stamp, said), row in rows}
        self.entries = {key: stored[stamp] for key, stamp in self.stamps.items() if stamp in stored}

    @property
    def complete(self) -> bool:
        return len(self.entries) == len(self.stamps)

    def answers(self, key: str) -> dict[str, str]:
        return self.entries[key].answers if key in self.entries else {}

    def save(self) -> None:
        answers = {self.stamps[key]: entry.answers for key, entry in self.entries.items()}
        rows = {"embeddings": np.stack([entry.embedding for entry in self.entries.values()])}
        content = safetensors.numpy.save(rows, {"answers": json.dumps(answers)})
        write_atomically(index_file(self.library.source), content)

    def most_like(self, embedding: Map, own: str | None, count: int) -> list[str]:
        """Cases of different lesions, none of them the lesion of the case `own` or of a copy."""
        keys, cases = [key for key in self.entries if self.answers(key)], self.library.cases
        if not keys:
            return []
        likeness = np.stack([self.entries[key].embedding for key in keys]) @ _unit(embedding)
        copies = [keys[n] for n in np.flatnonzero(likeness > SAME_IMAGE)]
        shown = {cases[key].lesion for key in (*copies, own) if key in cases}
        found: list[str] = []
        for key in (keys[n] for n in np.argsort(-likeness)):
            if cases[key].lesion not in shown and len(found) < count:
                shown.add(cases[key].lesion)
                found.append(key)
        return found


def _unit(embedding: Map) -> Map:
    return embedding / np.linalg.norm(embedding).clip(1e-9)


def _entry(specimen: Specimen) -> Entry:
    analyses = {model: Analysis(specimen, shared_trained(model)) for model in MODELS}
    answers = {model: analysis.top for model, analysis in analyses.items()}
    return Entry(answers, _unit(analyses[EMBEDDER].embedding()))


def build_index(library: Library, watcher: Watcher) -> None:
    index, saved = Index(library), 0.0
    for key in [key for key in index.stamps if key not in index.entries]:
        try:
            # As synthetic, because the gate has no say in what the teacher chose.
            index.entries[key] = _entry(Specimen(read_image(library.cases[key].path), "synthetic"))
        except ImageError:
            blank = Specimen(np.zeros((32, 32, 3), np.uint8), "synthetic")
            index.entries[key] = Entry({}, Analysis(blank, shared_trained(EMBEDDER)).embedding())
        if index.complete or time.monotonic() > saved + SAVE_SECONDS:
            index.save()
            saved = time.monotonic()
        watcher.advanced("indexing", len(index.entries) / len(index.stamps))

"""From pixels to probabilities: the path that the page, the commands and evaluation share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from skin_models.analysis.answer import Answer
from skin_models.analysis.case_mix import EQUAL, CaseMix
from skin_models.analysis.specimen import Specimen
from skin_models.data.loading import read_images
from skin_models.errors import ImageError, NotDermoscopyError, WeightsError
from skin_models.imaging.colour import squares_of
from skin_models.imaging.framing import Map
from skin_models.imaging.reading import Pixels
from skin_models.models.base import Features, SkinModel
from skin_models.models.consensus import Consensus, as_votes
from skin_models.models.weights import Trained

BATCH = 8  # Larger batches fall out of a CPU's cache, and are slower.

Given = TypeVar("Given")
Made = TypeVar("Made")


@torch.no_grad()
def run_model(
    model: SkinModel, images: Sequence[Pixels], without: str | None = None
) -> tuple[Features, Map]:
    """The trunk's features, and (N, classes) probabilities."""
    if isinstance(model, Consensus):
        # Each from the image itself, so that a vote is exactly that model's own answer.
        features = as_votes([torch.from_numpy(run_model(m, images)[1]) for m in model.voters()])
    else:
        features = model.features(squares_of(images, model.options.side).to(model.device), without)
    return features, probabilities_from(model, features)


@torch.no_grad()
def probabilities_from(model: SkinModel, features: Features) -> Map:
    probabilities = model.head(features).softmax(1).cpu().numpy()
    if not np.isfinite(probabilities).all():
        raise WeightsError(f"These {model.about.title} weights give no usable answer.")
    return probabilities


def predict_files(
    model: SkinModel, paths: Sequence[Path], without: str | None = None
) -> Iterator[Map | ImageError]:
    """Each file's probabilities, or what is wrong with it, in order. No file meets the gate."""
    return _in_batches(read_images(paths), lambda images: run_model(model, images, without)[1])


def answer_files(
    trained: Trained, paths: Sequence[Path], force: bool = False, case_mix: CaseMix = EQUAL
) -> Iterator[Answer | ImageError]:
    """Each file's answer, or why it is unreadable or refused, in order."""

    def admitted(image: Pixels | ImageError) -> tuple[Pixels, list[str]] | ImageError:
        if isinstance(image, ImageError):
            return image
        try:
            return image, Specimen(image).admit(trained.card, force)
        except NotDermoscopyError as refusal:
            return refusal

    def answer(batch: list[tuple[Pixels, list[str]]]) -> Iterator[Answer]:
        images, notices = zip(*batch, strict=True)
        for evenly, noted in zip(run_model(trained.model, images)[1], notices, strict=True):
            yield Answer(trained.card, evenly, case_mix, noted)

    return _in_batches(map(admitted, read_images(paths)), answer)


def _in_batches(
    items: Iterator[Given | ImageError], run: Callable[[list[Given]], Iterable[Made]]
) -> Iterator[Made | ImageError]:
    while batch := list(islice(items, BATCH)):
        usable = [item for item in batch if not isinstance(item, ImageError)]
        results = iter(run(usable) if usable else ())
        yield from (item if isinstance(item, ImageError) else next(results) for item in batch)

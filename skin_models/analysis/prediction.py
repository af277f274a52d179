"""From pixels to probabilities: the path that the page, the commands and evaluation share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch

from skin_models.analysis.answer import Answer
from skin_models.analysis.case_mix import EQUAL, CaseMix
from skin_models.analysis.specimen import Specimen
from skin_models.data.loading import each_file, read_images
from skin_models.errors import ImageError, WeightsError
from skin_models.imaging.colour import squares_of
from skin_models.imaging.framing import Map, to_square
from skin_models.imaging.reading import Pixels, read_image
from skin_models.models.base import Features, SkinModel
from skin_models.models.consensus import Consensus, as_votes
from skin_models.models.weights import Trained

BATCH = 8  # Larger batches fall out of a CPU's cache, and are slower.


@torch.no_grad()
def run_model(
    model: SkinModel, images: Sequence[Pixels], without: str | None = None
) -> tuple[Features, Map]:
    """The trunk's features, and (N, classes) probabilities."""
    if isinstance(model, Consensus):
        features = votes_on(model, images, [run_model(m, images)[1] for m in model.voters()])
    else:
        features = model.infer(squares_of(images, model.options.side).to(model.device), without)
    return features, probabilities_from(model, features)


def votes_on(model: Consensus, images: Sequence[Pixels], upright: Sequence[Map]) -> Features:
    """`upright` holds each member's own (N, classes) answer."""
    votes = []
    for member, answer in zip(model.voters(), upright, strict=True):
        squares = [to_square(image, member.options.side) for image in images]
        looks = ([np.flip(one, axes) for one in squares] for axes in model.options.mirrorings)
        votes.append(np.mean([answer, *(run_model(member, look)[1] for look in looks)], 0))
    return as_votes(list(map(torch.from_numpy, votes)))


@torch.no_grad()
def probabilities_from(model: SkinModel, features: Features) -> Map:
    with model.threads():
        probabilities = model.head(features).softmax(1).cpu().numpy()
    if not np.isfinite(probabilities).all():
        raise WeightsError(f"These {model.about.title} weights give no usable answer.")
    return probabilities


def predict_files(
    model: SkinModel, paths: Sequence[Path], without: str | None = None
) -> Iterator[Map | ImageError]:
    """Each file's probabilities, or what is wrong with it, in order. No file meets the gate."""
    return _in_batches(read_images(paths), lambda images: run_model(model, images, without)[1])


def embed_files(model: SkinModel, paths: Sequence[Path]) -> Iterator[Map | ImageError]:
    """The same, with each file's embedding after its probabilities."""

    def run(images: list[Pixels]) -> Map:
        features, probabilities = run_model(model, images)
        return np.hstack([probabilities, model.embedding(features).detach().numpy()])

    return _in_batches(read_images(paths), run)


def answer_files(
    trained: Trained, paths: Sequence[Path], force: bool = False, case_mix: CaseMix = EQUAL
) -> Iterator[Answer | ImageError]:
    """Each file's answer, or why it is unreadable or refused, in order."""

    def answer(path: Path) -> Answer:
        specimen = Specimen(read_image(path))
        notices = [*specimen.admit(trained.card, force), *trained.notices, *specimen.warnings]
        evenly = run_model(trained.model, [specimen.input_for(trained.model)])[1][0]
        return Answer(trained.card, evenly, case_mix, notices)

    return each_file(answer, paths)


def _in_batches[Given, Made](
    items: Iterator[Given | ImageError], run: Callable[[list[Given]], Iterable[Made]]
) -> Iterator[Made | ImageError]:
    for batch in batched(items, BATCH):
        usable = [item for item in batch if not isinstance(item, ImageError)]
        results = iter(run(usable) if usable else ())
        yield from (item if isinstance(item, ImageError) else next(results) for item in batch)

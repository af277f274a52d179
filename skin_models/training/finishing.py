"""The end of a run: the weight file, its scores, and the card."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from skin_models.analysis.specimen import Specimen
from skin_models.data import ham10000
from skin_models.data.datasets import Dataset
from skin_models.data.loading import read_images
from skin_models.data.overlap import in_shipped_training
from skin_models.data.splits import SPLITS, Case
from skin_models.errors import ImageError
from skin_models.models.base import SkinModel
from skin_models.models.card import Card, HelperCard, Training, TrainingData
from skin_models.models.helpers import DERMOSCOPY, Helper
from skin_models.models.recipe import SHIPPED
from skin_models.models.storage import deserialise, is_large, serialise
from skin_models.models.weights import card_if_any, read_card, write_trained
from skin_models.training.calibration import calibrate
from skin_models.training.departures import recipe_departures
from skin_models.training.device import describe
from skin_models.training.distillation import builds_on_shipped
from skin_models.training.evaluation import Evaluation, evaluate
from skin_models.training.metrics import Indices
from skin_models.training.outside import Outside, melanoma_score
from skin_models.training.progress import Watcher
from skin_models.training.state import Check, Position

LEAST_AGREEMENT = 0.99
LEAST_FOR_ENGINE = 100  # val images, below which exporting takes longer than it saves
GATE_SAMPLE, LEAST_ACCEPTED = 200, 0.8
OnScored = Callable[[Evaluation, list[Check]], None]  # called before the card is written
OWN_LICENCE = "The terms of the training images and of the starting weights apply."


def finish(
    model: SkinModel,
    val_answers: Indices,
    dataset: Dataset,
    outside: Sequence[Outside],
    position: Position,
    budget: float | None,
    folder: Path,
    watcher: Watcher,
    on_scored: OnScored | None,
) -> Card:
    """`val_answers` are the model's top answers before any rounding."""
    plan, val = position.plan, dataset.split("val")

    content, agreement = serialise(model), None
    if is_large(model):
        model.cpu().load_state_dict(deserialise(smaller := serialise(model, int8=True)))
        kept = np.mean(evaluate(model, val, watcher).probabilities.argmax(1) == val_answers)
        if kept >= LEAST_AGREEMENT:
            content, agreement = smaller, float(kept)
        else:
            watcher.told(f"int8 would change {1 - kept:.1%} of val's answers, so float16 is kept.")
    # Score what users will run: the file after its rounding, on the CPU.
    model.cpu().load_state_dict(deserialise(content))
    if len(val) > LEAST_FOR_ENGINE:
        model.freeze()
    evaluation = evaluate(model, val + dataset.split("test"), watcher)
    start = plan.recipe.starting_weights
    training = Training(
        recipe_name=plan.recipe_name,
        recipe=plan.recipe,
        seed=plan.seed,
        starting_weights=f"{start} {read_card(plan.model).sha256}" if start == SHIPPED else start,
        devices=position.devices,
        precision=position.precision,
        minutes=round(sum(position.stage_seconds) / 60, 1),
        budget_minutes=budget,
        epochs={
            stage.name: round(epochs, 1)
            for stage, epochs in zip(plan.recipe.stages, position.stage_epochs, strict=True)
        },
    )
    card = make_card(model, content, evaluation, dataset, outside, training, watcher)
    card.int8_agreement = agreement
    if (earlier := card_if_any(folder)) and earlier.sha256 == card.sha256:
        card.outside = list({one.name: one for one in (*earlier.outside, *card.outside)}.values())
    card.departures += recipe_departures(plan.recipe, model)
    if on_scored:
        on_scored(evaluation, position.checks)
    write_trained(folder, content, card)
    return card


def make_card(
    model: SkinModel,
    content: bytes,
    evaluation: Evaluation,
    dataset: Dataset,
    outside: Sequence[Outside],
    training: Training,
    watcher: Watcher,
) -> Card:
    """`evaluation` is that of the weight file's `content` on val and test."""
    val, data = evaluation.only("val"), describe_data(dataset)
    calibration = calibrate(val.labels, val.probabilities, model.classes)
    parts = {"val": val}
    if (test := evaluation.only("test")).cases:
        parts |= {"test": test, "val+test": evaluation}
    if inherits := builds_on_shipped(training.recipe, model.classes):
        data.seen_before = sum(in_shipped_training(case.path) for case in evaluation.cases)
    return Card(
        model=model.about.id,
        classes=model.classes,
        options=model.options.model_dump(),
        preprocessing=(
            f"The central part, up to 4:3, squeezed to {model.options.side} px square. "
            f"{model.about.preprocessing}."
        ),
        data=data,
        training=training,
        scores={name: part.scores(calibration) for name, part in parts.items()},
        calibration=calibration,
        gated=_passes_the_gate(val.cases),
        outside=[melanoma_score(model, other.name, other.cases, watcher) for other in outside],
        val_without_branch={
            branch: evaluate(model, val.cases, watcher, branch).balanced_accuracy()
            for branch in model.branches
        },
        departures=model.departures(),
        licence=ham10000.LICENCE if inherits or data.credit else OWN_LICENCE,
        sha256=hashlib.sha256(content).hexdigest(),
    )


def write_helper(
    helper: Helper,
    score: Callable[[], dict[str, dict[str, float]]],
    dataset: Dataset,
    folder: Path,
    starting_weights: str,
    seed: int,
    seconds: float,
) -> HelperCard:
    """`score` is called once the helper is as users will have it: rounded, and on the CPU."""
    device, content, data = describe(helper.device), serialise(helper), describe_data(dataset)
    helper.cpu().eval().load_state_dict(deserialise(content))
    card = HelperCard(
        model=helper.id,
        data=data,
        starting_weights=starting_weights,
        seed=seed,
        devices=[device],
        minutes=round(seconds / 60, 1),
        scores=score(),
        licence=ham10000.LICENCE if data.credit else OWN_LICENCE,
        sha256=hashlib.sha256(content).hexdigest(),
    )
    write_trained(folder, content, card)
    return card


def describe_data(dataset: Dataset) -> TrainingData:
    on_ham10000 = any(ham10000.shipped_split(case.path) for case in dataset.cases)
    return TrainingData(
        name=dataset.name,
        fingerprint=dataset.fingerprint(),
        images={split: len(dataset.split(split)) for split in SPLITS},
        split_by_lesion=dataset.has_lesion_ids,
        credit=ham10000.CREDIT if on_ham10000 else "",
    )


def _passes_the_gate(cases: Sequence[Case]) -> bool:
    """A model that was trained on other kinds of picture must not have them all refused."""
    sample = cases[:: math.ceil(len(cases) / GATE_SAMPLE)]
    images = read_images(case.path for case in sample)
    looks = [Specimen(image).looks for image in images if not isinstance(image, ImageError)]
    return looks.count(DERMOSCOPY) >= LEAST_ACCEPTED * len(looks)

"""The end of a run: the weight file, its scores, and the card."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skin_models.data import ham10000
from skin_models.data.datasets import Dataset
from skin_models.data.splits import SPLITS
from skin_models.files import write_atomically
from skin_models.models.base import SkinModel
from skin_models.models.card import Card, Scores, Training, TrainingData
from skin_models.models.recipe import SHIPPED
from skin_models.models.storage import deserialise, is_large, serialise
from skin_models.models.weights import CARD_FILE, WEIGHTS_FILE, read_card
from skin_models.training.departures import recipe_departures
from skin_models.training.device import training_precision
from skin_models.training.distillation import builds_on_shipped
from skin_models.training.evaluation import Evaluation, evaluate
from skin_models.training.metrics import Indices
from skin_models.training.outside import Outside, melanoma_score
from skin_models.training.progress import Watcher
from skin_models.training.state import Position

LEAST_AGREEMENT = 0.99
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
) -> Card:
    """`val_answers` are the model's top answers before any rounding."""
    plan, val = position.plan, dataset.split("val")
    precision = str(training_precision(model)).removeprefix("torch.")

    def score_saved(content: bytes) -> Evaluation:
        # Score what users will run: the file after its rounding, on the CPU.
        model.cpu().load_state_dict(deserialise(content))
        return evaluate(model, val + dataset.split("test"), watcher)

    content, agreement = serialise(model), None
    if is_large(model):
        evaluation = score_saved(smaller := serialise(model, int8=True))
        kept = np.mean(evaluation.probabilities[: len(val_answers)].argmax(1) == val_answers)
        if kept >= LEAST_AGREEMENT:
            content, agreement = smaller, float(kept)
        else:
            watcher.told(f"int8 would change {1 - kept:.1%} of val's answers, so float16 is kept.")
    if agreement is None:
        evaluation = score_saved(content)
    on_ham10000 = any(ham10000.shipped_split(case.path) for case in dataset.cases)
    start = plan.recipe.starting_weights
    card = Card(
        model=plan.model,
        classes=model.classes,
        options=model.options.model_dump(),
        preprocessing=(
            f"The central part, up to 4:3, squeezed to {model.options.side} px square. "
            f"{model.about.preprocessing}."
        ),
        data=TrainingData(
            name=dataset.name,
            fingerprint=plan.dataset,
            images={split: len(dataset.split(split)) for split in SPLITS},
            split_by_lesion=dataset.has_lesion_ids,
            credit=ham10000.CREDIT if on_ham10000 else "",
        ),
        training=Training(
            recipe_name=plan.recipe_name,
            recipe=plan.recipe,
            seed=plan.seed,
            starting_weights=f"{start} {read_card(plan.model).sha256}"
            if start == SHIPPED
            else start,
            devices=position.devices,
            precision=precision,
            minutes=round(sum(position.stage_seconds) / 60, 1),
            budget_minutes=budget,
            epochs={
                stage.name: round(epochs, 1)
                for stage, epochs in zip(plan.recipe.stages, position.stage_epochs, strict=True)
            },
        ),
        scores=_scores_by_split(evaluation),
        outside=[melanoma_score(model, other.name, other.cases, watcher) for other in outside],
        val_without_branch={
            branch: evaluate(model, val, watcher, branch).scores().balanced_accuracy
            for branch in model.branches
        },
        int8_agreement=agreement,
        departures=model.departures() + recipe_departures(plan.recipe, model),
        licence=ham10000.LICENCE
        if on_ham10000 or builds_on_shipped(plan.recipe, model.classes)
        else OWN_LICENCE,
        sha256=hashlib.sha256(content).hexdigest(),
    )
    write_atomically(folder / WEIGHTS_FILE, content)
    write_atomically(folder / CARD_FILE, f"{card.model_dump_json(indent=1)}\n".encode())
    return card


def _scores_by_split(evaluation: Evaluation) -> dict[str, Scores]:
    scores = {"val": evaluation.scores("val")}
    if any(case.split == "test" for case in evaluation.cases):
        scores |= {"test": evaluation.scores("test"), "val+test": evaluation.scores()}
    return scores

"""A training run, from a dataset to a folder that `--model` accepts."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import torch

from skin_models.data.datasets import Dataset
from skin_models.data.loading import ImageStore, store_images
from skin_models.data.splits import Case
from skin_models.errors import DatasetError, ImageError, TrainingError
from skin_models.memory import keep_freed_memory
from skin_models.models.card import Card
from skin_models.models.weights import CARD_FILE, WEIGHTS_FILE, card_if_any, channels_last
from skin_models.training.device import choose_device, describe, training_precision
from skin_models.training.finishing import OnScored, finish
from skin_models.training.loop import Loop
from skin_models.training.outside import open_outside
from skin_models.training.priors import equalise_priors
from skin_models.training.progress import Watcher
from skin_models.training.seen import digests_of, read_seen, write_seen
from skin_models.training.settings import adjusted_recipe
from skin_models.training.starting import load_starting_weights, untrained_model
from skin_models.training.state import CHECKPOINT_FILE, Plan, RunState

ZOOM_MARGIN = 1.25  # Training images are stored this much larger, so that zooming in stays sharp.


def make_plan(
    dataset: Dataset,
    model: str,
    recipe_name: str,
    seed: int = 0,
    starting_weights: str | None = None,
    settings: Mapping[str, str] | None = None,
) -> Plan:
    recipe = adjusted_recipe(model, recipe_name, settings or {})
    if starting_weights:
        recipe = recipe.model_copy(update={"starting_weights": starting_weights})
    return Plan(
        model=model,
        recipe_name=recipe_name,
        recipe=recipe,
        seed=seed,
        dataset=dataset.fingerprint(),
        settings=dict(settings or {}),
    )


def train(
    dataset: Dataset,
    plan: Plan,
    folder: Path,
    watcher: Watcher,
    minutes: float | None = None,
    device_name: str = "auto",
    outside: Sequence[Path] = (),
    on_scored: OnScored | None = None,
) -> Card:
    """Train into `folder`, resuming from its checkpoint if it has one."""
    device = choose_device(device_name)
    check_trainable(dataset)
    elsewhere = [open_outside(path, dataset, watcher) for path in outside]
    state = _resume_or_begin(plan, folder)
    plan, seen = state.position.plan, _seen_with(dataset, folder, resuming=bool(state.tensors))
    model = untrained_model(plan, dataset.classes)
    if state.tensors:
        watcher.told(f"Resuming after {sum(state.position.stage_seconds) / 60:.1f} minutes.")
        for check in state.position.checks:
            watcher.checked(check)
    else:
        load_starting_weights(model, plan.recipe.starting_weights)
    model = channels_last(model.to(device))
    unfinished = state.position.stage < len(plan.recipe.stages)
    if unfinished or not state.position.precision:
        state.position.precision = str(training_precision(model)).removeprefix("torch.")
    if unfinished and describe(device) not in state.position.devices:
        state.position.devices.append(describe(device))
    budget = plan.recipe.minutes if minutes is None else minutes
    if earlier := card_if_any(folder):
        budget = earlier.training.budget_minutes
        watcher.told("This run has finished, so it is only scored again.")
    else:
        watcher.told(f"Training {model.about.title} on the {describe(device)}.")

    keep_freed_memory()
    folder.mkdir(parents=True, exist_ok=True)
    write_seen(folder, seen)
    side, classes = model.options.side, dataset.classes
    largest_view = max((stage.view_side(side) for stage in plan.recipe.descents), default=side)
    training, val = (
        store(dataset.split(split), classes, stored_side, device, folder, watcher)
        for split, stored_side in (("train", round(largest_view * ZOOM_MARGIN)), ("val", side))
    )
    if len(training.labels.unique()) < len(classes):
        raise DatasetError("One of the classes has no readable training image.")
    Loop(model, training, val, state, folder, budget, watcher).run()
    watcher.advanced("calibrating", 0)
    answers = equalise_priors(model, training.labels, plan.recipe.stages[-1], val).numpy()
    return finish(
        model, answers, dataset, elsewhere, state.position, budget, folder, watcher, on_scored
    )


def check_trainable(dataset: Dataset) -> None:
    if len(dataset.classes) < 2:
        raise DatasetError("Training needs at least two classes.")
    if absent := set(dataset.classes) - {case.label for case in dataset.split("train")}:
        raise DatasetError(f"The training split has no image of {', '.join(sorted(absent))}.")
    if not dataset.split("val"):
        raise DatasetError("There are too few lesions to hold any out for validation.")


def _resume_or_begin(plan: Plan, folder: Path) -> RunState:
    if (folder / CHECKPOINT_FILE).exists():
        state = RunState.load(folder)
        asked = plan.choices()
        for what, chosen in state.position.plan.choices().items():
            if chosen != asked[what]:
                raise TrainingError(
                    f"{folder} holds a run with another {what}: choose another folder."
                )
        return state
    check_vacant(folder)
    return RunState.beginning(plan)


def _seen_with(dataset: Dataset, folder: Path, resuming: bool) -> set[str]:
    """A few files may have been mended since the run began, but not most."""
    present = set(digests_of(dataset.split("train")))
    earlier = read_seen(folder) if resuming else set()
    if earlier and len(present - earlier) > len(present) / 2:
        raise TrainingError(f"{folder} holds a run on other images: choose another folder.")
    return earlier | present


def check_vacant(folder: Path) -> None:
    if any((folder / name).exists() for name in (WEIGHTS_FILE, CARD_FILE, CHECKPOINT_FILE)):
        raise TrainingError(f"{folder} already holds a trained model: choose another folder.")


def store(
    cases: Sequence[Case],
    classes: Sequence[str],
    side: int,
    device: torch.device,
    scratch: Path,
    watcher: Watcher,
    keep_bars: bool = False,
) -> ImageStore:
    done = count(1)

    def on_image(problem: ImageError | None) -> None:
        if problem:
            watcher.told(f"{problem} It is left out.")
        watcher.advanced(f"reading {cases[0].split} images", next(done) / len(cases))

    return store_images(cases, classes, side, device, scratch, on_image, keep_bars)

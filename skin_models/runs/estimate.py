"""How long a run will take, from how fast this computer runs the shipped model."""

import time
from functools import cache

import torch

from skin_models.data.datasets import Dataset
from skin_models.models.recipe import Descent
from skin_models.models.registry import architecture
from skin_models.models.weights import shared_trained
from skin_models.training.starting import options_for
from skin_models.training.state import Plan

START_SECONDS = 6
READ_SECONDS = 0.004  # for an image
PASSES_PER_STEP = 3  # A backward pass costs about two forward ones.
FIT_SECONDS = 15


@cache
def _seconds_per_pixel(model: str) -> float:
    network = shared_trained(model).model
    images = torch.rand(4, network.options.side, network.options.side, 3).permute(0, 3, 1, 2)
    with torch.no_grad():
        network(images[:1])
        began = time.perf_counter()
        network(images)
    return (time.perf_counter() - began) / images[:, 0].numel()


def estimate_seconds(plan: Plan, dataset: Dataset, minutes: float | None) -> dict[str, float]:
    """For each task that a run reports, on the CPU."""
    kind, stages = architecture(plan.model), plan.recipe.stages
    side = kind.options_type(**options_for(plan.model, plan.recipe)).side
    one_pass = _seconds_per_pixel(plan.model) * side**2
    train, val, test = (len(dataset.split(name)) for name in ("train", "val", "test"))
    tasks = {"reading train images": START_SECONDS + (train + val) * READ_SECONDS}
    left = 60 * (minutes or plan.recipe.minutes or float("inf"))
    for number, stage in enumerate(stages):
        passes = stage.epochs * train
        if isinstance(stage, Descent):
            passes *= PASSES_PER_STEP * (2 if stage.steadiness else 1)
        share = stage.time_share / sum(later.time_share for later in stages[number:])
        tasks[stage.name] = min(passes * one_pass, left * share)
        left -= tasks[stage.name]
    fitting = 0 if isinstance(stages[-1], Descent) else FIT_SECONDS + val * one_pass
    tasks["calibrating"] = fitting + val * one_pass
    tasks["scoring"] = (val + test) * one_pass
    return tasks | {f"scoring without {branch}": val * one_pass for branch in kind.branches}

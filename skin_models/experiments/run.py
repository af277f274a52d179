"""An experiment, from a dataset to its Result."""

import random
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

import torch

from skin_models.data.datasets import Dataset
from skin_models.errors import SkinModelsError
from skin_models.experiments import protocols
from skin_models.experiments.catalogue import SCOREBOARD, experiment_named
from skin_models.experiments.figures import Answers, analysis_of_variance
from skin_models.experiments.results import Pair, Result
from skin_models.experiments.scoreboard import scoreboard
from skin_models.experiments.trials import Bench
from skin_models.memory import keep_freed_memory
from skin_models.training.device import choose_device, describe
from skin_models.training.progress import Watcher

PAIRS = 4
SMALL_LESIONS, SMALL_BUDGET = 1000, 3000


def run_experiment(
    name: str,
    dataset: Dataset,
    watcher: Watcher,
    budget: int | None = None,
    seed: int = 0,
    device_name: str = "auto",
    only: Sequence[str] = (),
) -> Result:
    """`only` names the variations, or the groups of them, to run."""
    experiment, began = experiment_named(name), time.monotonic()
    names = {label for one in experiment.variations for label in (one.name, one.group)} - {""}
    if strangers := set(only) - names:
        raise SkinModelsError(
            f"{name} has no variation “{min(strangers)}”: it has "
            f"{'; '.join(sorted(names)) or 'none to choose from'}."
        )
    device = choose_device("cpu" if name == SCOREBOARD else device_name)
    budget = experiment.budget and (budget or experiment.budget)
    words = ["skin-models", "experiment", name, dataset.name, "--seed", str(seed)]
    words += ["--budget", str(budget)] * bool(budget)
    words += (word for label in only for word in ("--only", label))
    result = Result(
        experiment=name,
        command=shlex.join([*words, "--out", f"{name}.json"]),
        dataset=dataset.name,
        classes=dataset.classes,
        images=len(dataset.cases),
        seed=seed,
        budget=budget,
        device=describe(device),
        minutes=0,
        rows=scoreboard(dataset, seed, watcher) if name == SCOREBOARD else [],
    )
    keep_freed_memory()
    bench, runs = Bench(dataset, budget, seed, device, watcher), []
    firsts: dict[str, Answers] = {}
    for variation in experiment.variations:
        if only and not {variation.name, variation.group} & set(only):
            continue
        outcome, group = bench.run(variation), variation.group
        against = None if "lesion_seen" in experiment.shown else firsts.get(group)
        row = outcome.answers.row(group, variation.name, outcome.seconds, against)
        row.lesion_seen, row.features = round(outcome.lesion_seen, 4), outcome.features
        result.rows.append(row)
        runs.append(outcome.answers)
        firsts.setdefault(group, outcome.answers)
        label = ": ".join(filter(None, (group, row.name)))
        watcher.told(f"{label}: balanced accuracy {row.balanced_accuracy.value:.3f}")
    if experiment.anova:
        result.anova = analysis_of_variance(runs)
    if name == "leakage":
        result.pairs = _pairs_across_a_split(bench.pool(), seed)
    result.minutes = round((time.monotonic() - began) / 60, 1)
    return result


def small_leakage_study(dataset: Dataset, seed: int, watcher: Watcher) -> Result:
    """The first group of `leakage`, on few enough lesions to finish in about a minute."""
    lesions = sorted({case.lesion for case in dataset.cases})
    kept = set(random.Random(seed).sample(lesions, min(len(lesions), SMALL_LESIONS)))
    small = replace(dataset, cases=tuple(case for case in dataset.cases if case.lesion in kept))
    group = experiment_named("leakage").variations[0].group
    return run_experiment("leakage", small, watcher, SMALL_BUDGET, seed, only=[group])


def _pairs_across_a_split(pool: protocols.Pool, seed: int) -> list[Pair]:
    """One for each of a few classes. Those that the example cases can show come first."""
    torch.manual_seed(seed)
    (fold,) = protocols.by_image(pool)
    trained = {case.lesion: case for case in fold.train.cases}
    pairs: dict[str, Pair] = {}
    for case in sorted(fold.test.cases, key=lambda case: case.split != "test"):
        if twin := trained.get(case.lesion):
            pair = Pair(label=case.label, train=twin.path.stem, test=case.path.stem)
            pairs.setdefault(case.label, pair)
    return sorted(pairs.values(), key=lambda pair: pair.label != "MEL")[:PAIRS]

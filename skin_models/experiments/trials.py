"""Carrying out variations: one loop, one split and one budget for all of them."""

import tempfile
import time
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skin_models.data.datasets import Dataset
from skin_models.data.loading import ImageStore, unreadable_files
from skin_models.errors import DatasetError
from skin_models.experiments.figures import Answers
from skin_models.experiments.protocols import Fold, Pool, unseen_by_shipped
from skin_models.experiments.variations import Table, Variation
from skin_models.models.base import SkinModel
from skin_models.models.feature_tables import Standardiser
from skin_models.models.recipe import SHIPPED
from skin_models.models.weights import channels_last, load_trained
from skin_models.training.loop import Loop
from skin_models.training.priors import equalise_priors
from skin_models.training.progress import Watcher
from skin_models.training.run import store
from skin_models.training.starting import load_backbone, options_for
from skin_models.training.state import Plan, RunState

MOST_ROWS = 7000  # for a classic classifier, whose time may grow with their square


@dataclass(frozen=True)
class Outcome:
    answers: Answers
    lesion_seen: float
    seconds: float
    features: int | None


class Bench:
    """Variations that share images, features or a selection get them from here, made once."""

    def __init__(
        self, dataset: Dataset, budget: int, seed: int, device: torch.device, watcher: Watcher
    ) -> None:
        self.dataset, self.budget, self.seed = dataset, budget, seed
        self.device, self.watcher = device, watcher
        self._kept: dict[Hashable, Any] = {}

    def _once[Kept](self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def run(self, variation: Variation) -> Outcome:
        shipped, model = variation.recipe.starting_weights == SHIPPED, None
        if shipped:
            model = self._once(SHIPPED, lambda: load_trained(variation.architecture.about.id).model)
        options = options_for(variation.architecture.about.id, variation.recipe) if model else None
        side = variation.architecture.options_type(**options or variation.recipe.options).side
        pool, how = self._once(side, lambda: self._pool(side, shipped)), variation.protocol
        folds = self._once((side, how), lambda: how.folds(pool, self.seed))
        answers, seconds, widths = [], 0.0, []
        for number, fold in enumerate(folds):
            self._check(fold)
            began = time.monotonic()
            network = model.to(self.device) if model else self._trained(variation, fold)
            seconds += time.monotonic() - began
            if variation.classifier:
                train, test = self._tables(variation, network, fold, number)
                began = time.monotonic()
                # Iteration limits are deliberate.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    fitted = variation.classifier(self.seed).fit(*(t.numpy() for t in train))
                seconds += time.monotonic() - began
                answers.append(fitted.predict(test.numpy()))
                widths.append(test.shape[1])
            else:
                with torch.no_grad():
                    scores = [network(images).cpu() for images, _ in fold.test.images.in_order()]
                answers.append(torch.cat(scores).argmax(1).numpy())
        tested = [case for fold in folds for case in fold.test.cases]
        labels = np.array([self.dataset.classes.index(case.label) for case in tested])
        lesions = [case.lesion for case in tested]
        return Outcome(
            Answers(self.dataset.classes, labels, np.concatenate(answers), lesions),
            sum(map(_lesions_seen, folds)) / len(tested),
            seconds,
            round(np.mean(widths)) if widths else None,
        )

    def pool(self) -> Pool:
        return next(kept for kept in self._kept.values() if isinstance(kept, Pool))

    def _pool(self, side: int, unseen_only: bool) -> Pool:
        cases = [case for case in self.dataset.cases if not unseen_only or unseen_by_shipped(case)]
        if not cases:
            raise DatasetError("The shipped backbones have trained on every one of these images.")
        scratch = Path(tempfile.gettempdir())
        images = store(cases, self.dataset.classes, side, self.device, scratch, self.watcher)
        if len(images) < len(cases):
            problems = unreadable_files([case.path for case in cases])
            cases = [case for case, problem in zip(cases, problems, strict=True) if not problem]
        return Pool(images, cases)

    def _check(self, fold: Fold) -> None:
        whole = len(fold.train.images.labels.unique()) == len(self.dataset.classes)
        if not (whole and fold.val.cases and fold.test.cases):
            raise DatasetError(
                f"{self.dataset.name} is too small: an experiment needs every class in training, "
                "and some val and test images."
            )

    def _trained(self, variation: Variation, fold: Fold) -> SkinModel:
        train, val, recipe = fold.train.images, fold.val.images, variation.recipe
        torch.manual_seed(self.seed)
        model = variation.architecture.build(self.dataset.classes, recipe.options)
        load_backbone(model, recipe.starting_weights)
        model = channels_last(model.to(self.device))
        stages = tuple(
            stage.model_copy(
                update={"epochs": stage.epochs * self.budget / len(train), "name": variation.name}
            )
            for stage in recipe.stages
        )
        recipe = recipe.model_copy(update={"stages": stages})
        plan = Plan(model="", recipe_name="", recipe=recipe, seed=self.seed, dataset="")
        Loop(model, train, val, RunState.beginning(plan), None, None, self.watcher).run()
        if not variation.classifier:
            equalise_priors(model, train.labels, stages[-1], val)
        return model

    def _tables(
        self, variation: Variation, model: SkinModel, fold: Fold, number: int
    ) -> tuple[Table, Tensor]:
        """What the classifier is fitted to, and the test rows."""
        images = fold.train.images
        shared = variation.recipe.starting_weights == SHIPPED
        known: dict[int, Tensor] = self._once(("rows", id(images.pixels)), dict) if shared else {}
        torch.manual_seed(self.seed)
        if variation.balance:
            weights = 1 / images.labels.bincount()[images.labels].double()
            images = images.select(torch.multinomial(weights, min(self.budget, MOST_ROWS), True))
        rows = self._embeddings(model, images, known)
        standardiser = Standardiser(rows.shape[1])
        rows = standardiser.fit(rows, (rows.shape[1],))
        test = standardiser(self._embeddings(model, fold.test.images, known))
        if select := variation.selection:
            val = (
                standardiser(self._embeddings(model, fold.val.images, known)),
                fold.val.images.labels,
            )
            kept = self._once((select, number), lambda: select((rows, images.labels), val))
            rows, test = rows[:, kept], test[:, kept]
        return (rows, images.labels), test

    @torch.no_grad()
    def _embeddings(self, model: SkinModel, images: ImageStore, known: dict[int, Tensor]) -> Tensor:
        places = {row: n for n, row in enumerate(images.rows.tolist()) if row not in known}
        for batch in torch.tensor(list(places.values()), dtype=torch.long).split(16):
            if len(batch):
                found = model.embedding(model.features(images.batch(batch)[0])).cpu()
                known.update(zip(images.rows[batch].tolist(), found, strict=True))
                self.watcher.advanced("describing images", float(batch[-1]) / len(images))
        return torch.stack([known[row] for row in images.rows.tolist()])


def _lesions_seen(fold: Fold) -> int:
    trained = {case.lesion for case in fold.train.cases}
    return sum(case.lesion in trained for case in fold.test.cases)

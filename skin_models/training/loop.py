"""The one training loop: it takes any model through its recipe's stages, on any device."""

import copy
import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.augmentation import UNCHANGED, as_if_compressed, augment
from skin_models.data.loading import ImageStore
from skin_models.errors import TrainingError
from skin_models.models.base import Features, Network, SkinModel
from skin_models.models.recipe import Descent, Fit, Sampling
from skin_models.models.views import View
from skin_models.training.device import mixed_precision
from skin_models.training.distillation import (
    HintReader,
    Notes,
    Teachers,
    as_student_sees,
    take_notes,
)
from skin_models.training.metrics import balanced_accuracy
from skin_models.training.optimisation import Optimiser, disagreement, stage_loss, update_average
from skin_models.training.progress import Watcher
from skin_models.training.state import Check, RunState

CHECKPOINT_SECONDS = 60  # at the longest; a short run or a small model saves far more often
CHECKPOINT_TIME_SHARE = 0.04
CHECKS_PER_STAGE = 10
CHECK_TIME_SHARE = 0.12  # Checks that only inform are skipped, rather than take more than this.
MOST_FIT_SAMPLES = 50_000  # A model may hold all their features in memory.
NOTES, FORKS = "notes from ", "forks' "


@dataclass
class Loop:
    model: SkinModel
    train: ImageStore
    val: ImageStore
    state: RunState
    folder: Path | None  # with none there are no checkpoints, and no checks that only inform
    minutes: float | None
    watcher: Watcher

    def run(self) -> None:
        """Carry on from `state` to the end of the recipe, leaving the result in `model`."""
        position = self.state.position
        stages = position.plan.recipe.stages
        if "model" in self.state.tensors:
            self.model.load_state_dict(self.state.tensors["model"])
        for stage in stages[position.stage :]:
            if isinstance(stage, Fit):
                self._fit(stage)
            elif stage.fork:
                self._fork(stage)
            else:
                self._descend(stage)
            position.stage, position.step, position.progress = position.stage + 1, 0, 0
            kept = {k: v for k, v in self.state.tensors.items() if k.startswith((NOTES, FORKS))}
            self.state.tensors = kept | {"model": self.model.state_dict()}
            self._save()
        self.model.eval()

    def _save(self) -> float:
        """Returns when the next checkpoint is due."""
        began = time.monotonic()
        if self.folder:
            self.state.save(self.folder)
        cheap = (time.monotonic() - began) / CHECKPOINT_TIME_SHARE
        trained = sum(self.state.position.stage_seconds)
        return began + min(CHECKPOINT_SECONDS, max(cheap, trained * CHECKPOINT_TIME_SHARE, 1))

    def _batches(
        self, stage: Sampling, side: int, scales: tuple[float, ...], targets: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Augmented images and their rows of `targets`, until the epochs or the time are spent.

        Progress is the further along of the two, so a schedule shrinks to fit its budget. Each
        step has its own seed, so a resumed run draws what an unbroken one would have.
        """
        position, count = self.state.position, len(self.train)
        index = position.stage
        samples = min(
            stage.epochs * count, MOST_FIT_SAMPLES if isinstance(stage, Fit) else math.inf
        )
        steps = math.ceil(samples / stage.batch)
        budget = self._stage_budget()
        weights = self.train.labels.bincount()[self.train.labels].double() ** (
            stage.class_power - 1
        )
        turns = torch.randperm(count, generator=torch.Generator().manual_seed(position.plan.seed))
        began = time.monotonic() - position.stage_seconds[index]
        while position.progress < 1:
            entropy = np.random.SeedSequence([position.plan.seed, index, position.step])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
            if stage.in_turn:
                drawn = turns[(position.step * stage.batch + torch.arange(stage.batch)) % count]
            else:
                drawn = torch.multinomial(weights, stage.batch, True)
            images, scale = self.train.batch(drawn)[0], scales[int(position.progress * len(scales))]
            batch = augment(
                images, targets[drawn].to(images.device), round(side * scale), stage.augmentation
            )
            position.step += 1
            position.stage_epochs[index] = position.step * stage.batch / count
            position.stage_seconds[index] = seconds = time.monotonic() - began
            position.progress = min(
                1, max(position.progress, position.step / steps, seconds / budget)
            )
            yield batch
            self.watcher.advanced(stage.name, position.progress)

    def _one_hot_targets(self) -> Tensor:
        return functional.one_hot(self.train.labels, len(self.model.classes)).float()

    def _stage_budget(self) -> float:
        if self.minutes is None:
            return math.inf
        position = self.state.position
        left = 60 * self.minutes - sum(position.stage_seconds[: position.stage])
        shares = [stage.time_share for stage in position.plan.recipe.stages[position.stage :]]
        return max(1e-3, left * shares[0] / sum(shares))

    def _fork(self, stage: Descent) -> None:
        position, tensors = self.state.position, self.state.tensors
        past = reversed(position.plan.recipe.stages[: position.stage])
        earlier = len(list(takewhile(lambda s: isinstance(s, Descent) and s.fork, past)))
        if not position.step:
            tensors[FORKS + ("mean" if earlier else "start")] = copy.deepcopy(
                self.model.state_dict()
            )
            self.model.load_state_dict(tensors[FORKS + "start"])
        self._descend(stage)
        if earlier:
            result = copy.deepcopy(self.model)
            self.model.load_state_dict(tensors[FORKS + "mean"])
            update_average(self.model, result, earlier + 1)

    def _descend(self, stage: Descent) -> None:
        position, tensors = self.state.position, self.state.tensors
        model, log_prior = self.model.part(stage.part), self._log_prior(stage)
        side, table, notes, reader = self.model.options.side, self._one_hot_targets(), None, None
        if stage.notes_from:
            notes = Notes(self._notes(stage), model, stage, log_prior)
            table = notes.of_images(table)
            reader = HintReader(model, next(self.val.in_order(1))[0])
        optimiser = Optimiser(model, stage, reader.parameters() if reader else ())
        teachers = Teachers(model, stage, log_prior)
        average = copy.deepcopy(model).eval()
        saved: dict[str, nn.Module] = {"model": self.model, "average": average}
        saved |= {"hint reader": reader} if reader else {}
        if position.step:
            optimiser.restore(tensors["optimiser"])
            for name, module in saved.items():
                module.load_state_dict(tensors[name])
        losses, before, next_check, next_save = [], position.progress, 0.0, 0.0
        # Early stopping counts in epochs; otherwise checks only inform, and need be few.
        checks = math.ceil(stage.epochs) if stage.patience else CHECKS_PER_STAGE
        checks *= bool(self.folder or stage.patience)
        self._show(self.model.eval() if stage.part else average)
        optimiser.enter_training_mode()
        for views, rows in self._batches(stage, stage.view_side(side), stage.side_scales, table):
            images = as_student_sees(views, side)
            rows = notes.of_views(views, rows) if notes else rows
            targets, hints = rows.tensor_split([len(model.classes)], dim=1)
            targets = teachers.soften(images, targets)
            if stage.steadiness:
                images = torch.cat([images, as_if_compressed(images)])
                targets, hints = targets.repeat(2, 1), hints.repeat(2, 1)
            inputs = model.preprocess(images)
            with mixed_precision(model):
                features = model.trunk(inputs)
                scores = model.classify(features)
                loss = stage_loss(model, features, scores, targets, stage)
                losses.append(loss.detach())
                if stage.steadiness:
                    loss = loss + stage.steadiness * disagreement(scores)
                if reader:
                    loss = loss + stage.hint_weight * reader.loss(model.embedding(features), hints)
            optimiser.step(loss, (before + position.progress) / 2)
            update_average(average, model, stage.averaging * position.step)
            check_due = int(position.progress * checks) > int(before * checks)
            before = position.progress
            if check_due and (time.monotonic() > next_check or stage.patience or before == 1):
                began = time.monotonic()
                self._check(average, stage, float(torch.stack(losses).mean()))
                self._show(self.model.eval() if stage.part else average)
                optimiser.enter_training_mode()
                losses.clear()
                next_check = began + (time.monotonic() - began) / CHECK_TIME_SHARE
            elif time.monotonic() < next_save:
                continue
            tensors |= {name: module.state_dict() for name, module in saved.items()}
            tensors["optimiser"] = optimiser.moments()
            next_save = self._save()
        model.load_state_dict(tensors.get("best") or average.state_dict())

    @torch.no_grad()
    def _show(self, model: Network) -> None:
        if self.watcher.wants_views and isinstance(model, SkinModel):
            features = model.features(next(self.val.in_order(1))[0])
            self.watcher.showed(model.training_view(features), self.val.pixels[0].cpu().numpy())

    def _report(self, task: str, done: float, view: View | None) -> None:
        self.watcher.advanced(task, done)
        if view:
            self.watcher.showed(view, None)

    def _notes(self, stage: Descent) -> dict[str, Tensor]:
        """Taken off the stage's clock, which would otherwise run past the warm-up."""
        key = f"{NOTES}{stage.notes_from}"
        if key not in self.state.tensors:
            self.state.tensors[key] = take_notes(stage, self.train, self.watcher)
        return self.state.tensors[key]

    @torch.no_grad()
    def _check(self, model: Network, stage: Descent, train_loss: float) -> None:
        if not math.isfinite(train_loss):
            raise TrainingError(f"Training diverged in the stage “{stage.name}”.")
        position, total, answers = self.state.position, 0.0, []
        log_prior = self._log_prior(stage)
        for images, labels in self.val.in_order():
            inputs = model.preprocess(images)
            targets = functional.one_hot(labels, len(model.classes)).float()
            with mixed_precision(model):
                features = model.trunk(inputs)
                scores = model.classify(features)
                total += len(labels) * float(stage_loss(model, features, scores, targets, stage))
                answers.append((scores - log_prior).argmax(1).cpu())
        balanced = balanced_accuracy(self.val.labels.numpy(), torch.cat(answers).numpy())
        check = Check(
            stage=stage.name,
            epochs=position.stage_epochs[position.stage],
            train_loss=train_loss,
            val_loss=total / len(self.val),
            val_balanced_accuracy=balanced if stage.classification_weight else None,
        )
        position.checks.append(check)
        self.watcher.checked(check)
        if stage.patience:
            history = [past.val_loss for past in position.checks if past.stage == stage.name]
            since_best = len(history) - 1 - int(np.argmin(history))
            if since_best == 0:
                self.state.tensors["best"] = copy.deepcopy(model.state_dict())
            elif since_best >= stage.patience:
                position.progress = 1

    def _log_prior(self, stage: Sampling) -> Tensor:
        return stage.class_power * self.train.labels.bincount().log().to(self.model.device)

    @torch.no_grad()
    def _fit(self, stage: Fit) -> None:
        model, position, began = self.model.eval(), self.state.position, time.monotonic()

        def features(images: Tensor) -> Features:
            inputs = model.preprocess(images)
            with mixed_precision(model) if stage.halved else nullcontext():
                return model.trunk(inputs)

        def training_features() -> Iterator[tuple[Features, Tensor]]:
            side, unseen = model.options.side, set(range(len(model.classes)))
            for images, targets in self._batches(stage, side, (1,), self._one_hot_targets()):
                unseen -= set(targets.argmax(1).tolist())
                yield features(images), targets.argmax(1)
            for label in sorted(unseen):  # A short budget must not lose a rare class.
                images, labels = self.train.batch((self.train.labels == label).nonzero()[0])
                yield features(augment(images, labels, side, UNCHANGED)[0]), labels

        val_features = ((features(images), labels) for images, labels in self.val.in_order())
        model.fit(training_features(), val_features, self._report)
        position.stage_seconds[position.stage] = time.monotonic() - began

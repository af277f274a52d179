"""What a network learns from shipped models, beside its labels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.loading import ImageStore
from skin_models.models.base import Features, Network, SkinModel
from skin_models.models.recipe import MEMBERS, SHIPPED, Descent, Recipe, Stage
from skin_models.models.weights import load_trained, read_card
from skin_models.training.device import mixed_precision
from skin_models.training.progress import Watcher

HINTS = 96


def able_teachers(stage: Stage, classes: tuple[str, ...]) -> list[str]:
    """Those of a stage's teachers that know these classes. Other classes are learned untaught."""
    named = stage.teachers if isinstance(stage, Descent) else ()
    return [name for name in named if read_card(name).classes == classes]


def sources(recipe: Recipe, classes: tuple[str, ...]) -> list[str]:
    """Every shipped model that a recipe learns from."""
    taught = {name for stage in recipe.stages for name in able_teachers(stage, classes)}
    noted = {stage.notes_from for stage in recipe.descents}
    return sorted((taught | noted) - {""})


def builds_on_shipped(recipe: Recipe, classes: tuple[str, ...]) -> bool:
    return bool(sources(recipe, classes)) or recipe.starting_weights in (SHIPPED, MEMBERS)


def _soften(targets: Tensor, logits: Tensor, log_prior: Tensor, share: float) -> Tensor:
    # A teacher assumes equally common classes, but the student sees the sampler's mix.
    return targets.lerp((logits + log_prior).softmax(1), share)


def _look(teacher: SkinModel, images: Tensor, side: int) -> tuple[Tensor, Features]:
    resized = functional.interpolate(images, side, mode="bilinear", antialias=True)
    inputs = teacher.preprocess(resized)
    with mixed_precision(teacher):
        features = teacher.trunk(inputs)
        return teacher.head(features).float(), features


class Teachers:
    """They see the same augmented views as their student."""

    def __init__(self, student: Network, stage: Descent, log_prior: Tensor) -> None:
        names = able_teachers(stage, student.classes)
        self.models = [load_trained(name).model.to(student.device) for name in names]
        self.stage, self.log_prior = stage, log_prior

    @torch.no_grad()
    def soften(self, images: Tensor, targets: Tensor) -> Tensor:
        if not self.models:
            return targets
        limit = self.stage.teacher_side
        logits = [_look(model, images, min(limit, model.options.side))[0] for model in self.models]
        return _soften(
            targets, torch.stack(logits).mean(0), self.log_prior, self.stage.teacher_share
        )


@torch.no_grad()
def take_notes(stage: Descent, train: ImageStore, watcher: Watcher) -> dict[str, Tensor]:
    """A shipped model's `logits` and `hints` for each training image, seen once and unchanged.

    Hints are the leading principal components of its embedding. They say much more about an
    image than its class does, and hold whatever classes the student has.
    """
    teacher = load_trained(stage.notes_from).model.to(train.device)
    side, logits, embeddings = min(teacher.options.side, stage.teacher_side), [], []
    for images, _ in train.in_order():
        scores, features = _look(teacher, images, side)
        logits.append(scores.cpu())
        embeddings.append(teacher.embedding({k: v.float() for k, v in features.items()}).cpu())
        watcher.advanced(f"asking {stage.notes_from}", sum(map(len, logits)) / len(train))
    rows = torch.cat(embeddings)
    rows -= rows.mean(0)
    variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    # Half-way to white, so that the few directions that separate the classes do not drown the rest.
    hints = rows @ directions[:, -HINTS:] / variances[-HINTS:].clamp_min(1e-6) ** 0.25
    return {
        "logits": torch.cat(logits),
        "hints": hints / hints.square().sum(1).mean().sqrt().clamp_min(1e-6),
    }


def noted_targets(
    notes: dict[str, Tensor], targets: Tensor, stage: Descent, student: Network, log_prior: Tensor
) -> Tensor:
    """(N, classes + HINTS): in one table, so that mixup blends the two alike."""
    if read_card(stage.notes_from).classes == student.classes:
        targets = _soften(targets, notes["logits"], log_prior.cpu(), stage.teacher_share)
    return torch.cat([targets, notes["hints"]], 1)


class HintReader(nn.Linear):
    """Predicts the hints from a student's embedding. It exists only during training."""

    def __init__(self, student: Network, images: Tensor) -> None:
        with torch.no_grad():
            width = student.embedding(student.eval().features(images)).shape[1]
        super().__init__(width, HINTS, bias=False, device=student.device)
        nn.init.zeros_(self.weight)

    def loss(self, embedding: Tensor, hints: Tensor) -> Tensor:
        centred = embedding.float() - embedding.float().mean(0)
        predicted = self(centred / centred.square().mean().sqrt().clamp_min(1e-6)).float()
        return (predicted / self.in_features**0.5 - (hints - hints.mean(0))).square().sum(1).mean()

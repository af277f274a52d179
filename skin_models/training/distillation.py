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


def _look(teacher: SkinModel, images: Tensor, stage: Descent) -> tuple[Tensor, Features]:
    if (side := min(teacher.options.side, stage.teacher_side)) != images.shape[-1]:
        images = functional.interpolate(images, side, mode="bilinear", antialias=True)
    inputs = teacher.preprocess(images)
    with mixed_precision(teacher):
        features = teacher.trunk(inputs)
        return teacher.head(features).float(), features


def _look_closely(teacher: SkinModel, images: Tensor, stage: Descent) -> tuple[Tensor, Tensor]:
    """Its logits, and its embedding in full precision."""
    logits, features = _look(teacher, images, stage)
    return logits, teacher.embedding({name: maps.float() for name, maps in features.items()})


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
        logits = [_look(model, images, self.stage)[0] for model in self.models]
        return _soften(
            targets, torch.stack(logits).mean(0), self.log_prior, self.stage.teacher_share
        )


@torch.no_grad()
def take_notes(stage: Descent, train: ImageStore, watcher: Watcher) -> dict[str, Tensor]:
    """A shipped model's `logits` and `hints` for each training image, seen once and unchanged.

    Hints are the leading principal components of its embedding, by a `projection`. They say much
    more about an image than its class does, and hold whatever classes the student has.
    """
    teacher = load_trained(stage.notes_from).model.to(train.device)
    logits, embeddings = [], []
    for images, _ in train.in_order():
        scores, embedding = _look_closely(teacher, images, stage)
        logits.append(scores.cpu())
        embeddings.append(embedding.cpu())
        watcher.advanced(f"asking {stage.notes_from}", sum(map(len, logits)) / len(train))
    rows = torch.cat(embeddings)
    rows -= rows.mean(0)
    variances, directions = torch.linalg.eigh(rows.T @ rows / len(rows))
    # Half-way to white, so that the few directions that separate the classes do not drown the rest.
    projection = directions[:, -HINTS:] / variances[-HINTS:].clamp_min(1e-6) ** 0.25
    projection /= (rows @ projection).square().sum(1).mean().sqrt().clamp_min(1e-6)
    projection = projection.contiguous()  # as a checkpoint restores it, or products round otherwise
    return {"logits": torch.cat(logits), "hints": rows @ projection, "projection": projection}


class Notes:
    """Turns (N, classes) targets into (N, classes + HINTS), so that mixup blends the two alike."""

    def __init__(
        self, taken: dict[str, Tensor], student: Network, stage: Descent, log_prior: Tensor
    ) -> None:
        self.taken, self.stage, self.log_prior = taken, stage, log_prior
        self.same_classes = read_card(stage.notes_from).classes == student.classes
        if stage.fresh_notes:
            self.teacher = load_trained(stage.notes_from).model.to(student.device)
            self.projection = taken["projection"].to(student.device)

    def of_images(self, targets: Tensor) -> Tensor:
        """For the whole training set. Fresh notes wait for the views."""
        if self.stage.fresh_notes:
            return targets
        return self._joined(targets, self.taken["logits"], self.taken["hints"])

    @torch.no_grad()
    def of_views(self, views: Tensor, targets: Tensor) -> Tensor:
        if not self.stage.fresh_notes:
            return targets
        logits, embedding = _look_closely(self.teacher, views, self.stage)
        return self._joined(targets, logits, embedding @ self.projection)

    def _joined(self, targets: Tensor, logits: Tensor, hints: Tensor) -> Tensor:
        if self.same_classes:
            log_prior = self.log_prior.to(targets.device)
            targets = _soften(targets, logits, log_prior, self.stage.teacher_share)
        return torch.cat([targets, hints], 1)


def as_student_sees(views: Tensor, side: int) -> Tensor:
    """Bicubic, because bilinear would be blurrier than the squares of real images."""
    if views.shape[-1] <= side:
        return views
    reduced = functional.interpolate(views, side, mode="bicubic", antialias=True)
    return reduced.clamp_(0, 1).contiguous(memory_format=torch.channels_last)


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

"""What every model is: preprocess, then trunk, then head."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Self, cast

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from skin_models.errors import TrainingError
from skin_models.models.engine import Engine, one_thread
from skin_models.models.recipe import Recipe
from skin_models.models.views import View

Features = dict[str, Tensor]
LabelledFeatures = Iterable[tuple[Features, Tensor]]
Report = Callable[[str, float, View | None], None]  # a task, the share done, and how it looks


@dataclass(frozen=True)
class About:
    id: str
    title: str
    summary: str
    citation: str
    claimed_accuracy: float | None  # None for a model from no dermoscopy paper
    preprocessing: str
    grad_cam_note: str = ""
    protocol: str = ""  # how its paper reached the claim


@dataclass(frozen=True)
class Choice:
    """One of a paper's own options, which a person may set for a run."""

    label: str
    values: dict[str, Any]  # by the name that a person gives each


YES_OR_NO = {"yes": True, "no": False}


class Options(BaseModel, frozen=True, extra="forbid"):
    side: int


class Network(nn.Module, ABC):
    """What gradient descent can train: a whole model, or a part with class scores of its own."""

    gains_from_cpu_bfloat16: ClassVar[bool] = True
    exportable: ClassVar[bool] = True
    preprocess_is_exportable: ClassVar[bool] = True
    small: ClassVar[bool] = False  # too small to gain from a second thread
    engine: Engine | None = None
    engine_rounds = False  # so that its answers differ a little from PyTorch's

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__()
        self.classes = tuple(classes)

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    def part(self, name: str) -> "Network":
        """The network in the attribute of this name. With no name, the whole."""
        return cast(Network, self.get_submodule(name))

    @abstractmethod
    def preprocess(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """Named feature maps, optionally with one of a model's `branches` removed."""

    @abstractmethod
    def classify(self, features: Features) -> Tensor:
        """Raw class scores, as training sees them."""

    def features(self, images: Tensor, without: str | None = None) -> Features:
        return self.trunk(self.preprocess(images), without)

    def freeze(self, sha256: str | None = None) -> None:
        """For answering only, on the CPU. Its weights must not change after this."""
        self.eval().requires_grad_(False)
        self.engine = Engine(self, sha256) if self.exportable else None

    def exporting(self, side: int) -> AbstractContextManager[object]:
        """Entered while the trunk is traced for an engine."""
        return nullcontext()

    @torch.no_grad()
    def infer(self, images: Tensor, without: str | None = None) -> Features:
        """`features`, by the fastest way that there is."""
        found = self.engine.features(images) if self.engine and not without else None
        return found or self.features(images, without)

    def threads(self) -> AbstractContextManager[object]:
        """For the little work on one image that is not its engine's."""
        return one_thread() if self.engine else nullcontext()

    def embedding(self, features: Features) -> Tensor:
        """One vector for each image."""
        return features["top"].mean((2, 3))

    def pretrained_layers(self) -> list[nn.Module]:
        """The layers that a recipe may freeze or slow down, from the input onwards."""
        return []

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        return 0


class SkinModel(Network):
    """Maps (N, 3, side, side) RGB in [0, 1] to logits that assume equally common classes."""

    about: ClassVar[About]
    options_type: ClassVar[type[Options]]
    recipes: ClassVar[dict[str, Recipe]]
    branches: ClassVar[tuple[str, ...]]  # the parts that `trunk` can leave out
    grad_cam_layer: ClassVar[str]
    linear_head: ClassVar[bool] = False  # from that layer on, so that all images share a gradient
    choices: ClassVar[dict[str, Choice]] = {}  # by their names in `options`

    logit_scale: Tensor
    logit_offsets: Tensor

    def __init__(self, classes: Sequence[str], options: Options) -> None:
        super().__init__(classes)
        self.options = options
        self.register_buffer("logit_scale", torch.ones(()))
        self.register_buffer("logit_offsets", torch.zeros(len(classes)))

    @classmethod
    def build(cls, classes: Sequence[str], options: dict[str, Any]) -> Self:
        """An untrained model, from the options of a recipe or a card."""
        return cls(classes, cls.options_type(**options))

    def head(self, features: Features) -> Tensor:
        return self.classify(features) * self.logit_scale + self.logit_offsets

    def nudged(self, features: Features, nudges: Tensor) -> Features:
        """Copies of one image's features, each with a row of (copies, channels) `nudges` added at
        every place of the Grad-CAM layer."""
        copies = {
            name: maps.expand(len(nudges), *maps.shape[1:]) for name, maps in features.items()
        }
        return copies | {self.grad_cam_layer: copies[self.grad_cam_layer] + nudges[..., None, None]}

    def forward(self, images: Tensor, without: str | None = None) -> Tensor:
        return self.head(self.features(images, without))

    @abstractmethod
    def layer_view(self, features: Features) -> View:
        """Attention layer by layer, or what stands in for it, for a batch of one."""

    def own_views(self, features: Features) -> list[View]:
        """The views that only this model has, for a batch of one."""
        return []

    def training_view(self, features: Features) -> View:
        """What is worth watching as it learns, for a batch of one."""
        return self.layer_view(features)

    @abstractmethod
    def departures(self) -> list[str]:
        """Where this architecture departs from its paper, or fills a gap in it."""

    def load_backbone(self, name: str) -> None:
        raise TrainingError(f"{self.about.title} has no backbone that could start from {name}.")

    def fit(self, train: LabelledFeatures, val: LabelledFeatures, report: Report) -> None:
        """Carry out a recipe's `Fit` stage, leaving scores that assume equally common classes."""
        raise TrainingError(f"{self.about.title} has nothing to fit in closed form.")


def collect(batches: LabelledFeatures, rows: Callable[[Features], Tensor]) -> tuple[Tensor, Tensor]:
    """A (N, features) table and its (N,) labels, on the CPU."""
    pairs = [(rows(features).float().cpu(), labels.cpu()) for features, labels in batches]
    table, labels = zip(*pairs, strict=True)
    return torch.cat(table), torch.cat(labels)


def layers_with_weights(module: nn.Module) -> list[nn.Module]:
    return [layer for layer in module.modules() if any(layer.named_parameters("", False))]

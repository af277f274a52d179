"""The plain networks that the papers compare themselves with. Only experiments use them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.imaging.colour import imagenet_standardise, shades_of_grey
from skin_models.imaging.wavelets import rectified_haar
from skin_models.models import timm_networks
from skin_models.models.base import Features, Options, SkinModel, layers_with_weights
from skin_models.models.views import View, activation_view


class Baseline(SkinModel):
    classifier: nn.Module

    def classify(self, features: Features) -> Tensor:
        return self.classifier(self.embedding(features))

    def layer_view(self, features: Features) -> View:
        return activation_view(features)

    def departures(self) -> list[str]:
        return []


class PlainOptions(Options, frozen=True):
    network: str


class PlainCnn(Baseline):
    """One of timm's networks, with a linear layer on its pooled last map."""

    options_type = PlainOptions

    def __init__(self, classes: Sequence[str], options: PlainOptions) -> None:
        super().__init__(classes, options)
        self.backbone = timm_networks.untrained(options.network)
        width = self.backbone.num_features
        self.classifier = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, len(classes)))

    def preprocess(self, images: Tensor) -> Tensor:
        return imagenet_standardise(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        return {"top": self.backbone.forward_features(inputs)}

    def pretrained_layers(self) -> list[nn.Module]:
        return layers_with_weights(self.backbone)

    def load_backbone(self, name: str) -> None:
        self.backbone.load_state_dict(timm_networks.pretrained(name).state_dict())


def _convolution(narrow: int, wide: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(narrow, wide, 3, padding=1, bias=False), nn.BatchNorm2d(wide))


class NaiveWaveletCnn(Baseline):
    """Four residual blocks, each joined by one wavelet level. The widths are our choice."""

    options_type = Options
    WIDTHS = (0, 16, 32, 64, 128)

    def __init__(self, classes: Sequence[str], options: Options) -> None:
        super().__init__(classes, options)
        pairs = list(pairwise(self.WIDTHS))
        self.bands = nn.ModuleList(nn.BatchNorm2d(12) for _ in pairs)
        self.joins = nn.ModuleList(_convolution(narrow + 12, wide) for narrow, wide in pairs)
        self.blocks = nn.ModuleList(
            nn.Sequential(_convolution(wide, wide), nn.ReLU(), _convolution(wide, wide))
            for _, wide in pairs
        )
        self.classifier = nn.Linear(self.WIDTHS[-1], len(classes))

    def preprocess(self, images: Tensor) -> Tensor:
        return shades_of_grey(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        carried: list[Tensor] = []
        for level, bands in enumerate(rectified_haar(inputs, len(self.blocks))):
            x = self.joins[level](torch.cat([*carried, self.bands[level](bands)], 1)).relu()
            x = (x + self.blocks[level](x)).relu()
            carried = [functional.max_pool2d(x, 2)]
        return {"top": x}


class Thumbnail(Baseline):
    """No network at all: its embedding is the pixels, for a classic classifier to read."""

    options_type = Options

    def preprocess(self, images: Tensor) -> Tensor:
        return images

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        return {"top": inputs.flatten(1)[..., None, None]}

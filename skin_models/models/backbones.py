"""Fusion + BOA's two feature extractors, each with the linear classifier that fine-tunes it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.imaging.colour import imagenet_standardise, standardise
from skin_models.models import timm_networks
from skin_models.models.base import Features, Network, layers_with_weights

MIDDLE_FLOW = range(4, 12)
GROUPS = 4


class Backbone(Network):
    """`trunk` ends in `top`: (N, width, side/32, side/32)."""

    width: int

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(self.width, len(classes)))

    def classify(self, features: Features) -> Tensor:
        return self.classifier(self.embedding(features))


class Xception(Backbone):
    """Chollet, 2017. In training, each middle-flow block sits out a `skipped` share of steps."""

    width = 2048

    def __init__(self, classes: Sequence[str], skipped: float) -> None:
        super().__init__(classes)
        self.skipped = skipped
        self.body = timm_networks.untrained("legacy_xception")
        for number in MIDDLE_FLOW:
            # From random weights, a network that begins shallow learns much sooner.
            nn.init.zeros_(self._block(number).rep[-1].weight)

    def _block(self, number: int) -> Any:
        return self.body.get_submodule(f"block{number}")

    def preprocess(self, images: Tensor) -> Tensor:
        return standardise(images, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        body = self.body
        x = body.act2(body.bn2(body.conv2(body.act1(body.bn1(body.conv1(inputs))))))
        x = entry = body.block2(body.block1(x))
        x = body.block3(x)
        for number in MIDDLE_FLOW:
            if not self.training:
                x = self._block(number)(x)
            elif torch.rand(()) >= self.skipped:
                x = x.add(self._block(number).rep(x), alpha=1 / (1 - self.skipped))
        top = body.act3(body.bn3(body.conv3(body.block12(x))))
        return {"early": entry, "middle": x, "top": body.act4(body.bn4(body.conv4(top)))}

    def pretrained_layers(self) -> list[nn.Module]:
        return layers_with_weights(self.body)


def _normalised(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels))


def shuffle_channels(x: Tensor) -> Tensor:
    """As torch's channel_shuffle, whose gradient leaves the fast channels-last layout."""
    grouped = x.permute(0, 2, 3, 1).unflatten(3, (GROUPS, -1))
    return grouped.transpose(3, 4).flatten(3).permute(0, 3, 1, 2)


class ShuffleUnit(nn.Module):
    """Grouped 1 × 1, channel shuffle, depthwise 3 × 3, grouped 1 × 1, and a shortcut.

    A unit that widens also halves the side, and concatenates its shortcut instead of adding it.
    """

    def __init__(self, inputs: int, outputs: int, first_groups: int = GROUPS) -> None:
        super().__init__()
        self.widens = outputs > inputs
        width = outputs - inputs if self.widens else outputs
        stride = 2 if self.widens else 1
        self.compress = _normalised(nn.Conv2d(inputs, width, 1, groups=first_groups, bias=False))
        self.filter = _normalised(nn.Conv2d(width, width, 3, stride, 1, groups=width, bias=False))
        self.expand = _normalised(nn.Conv2d(width, width, 1, groups=GROUPS, bias=False))
        if not self.widens:
            nn.init.constant_(self.expand.get_parameter("1.weight"), 0.1)

    def forward(self, x: Tensor) -> Tensor:
        shuffled = shuffle_channels(self.compress(x).relu_())
        if not self.widens:
            return (x + self.expand(self.filter(shuffled))).relu_()
        # A strided depthwise filter has no fast half-precision gradient on a CPU.
        with torch.autocast(x.device.type, enabled=False):
            filtered = self.filter(shuffled.float())
        return torch.cat([functional.avg_pool2d(x, 3, 2, 1), self.expand(filtered)], 1).relu_()


class ShuffleNet(Backbone):
    """Version 1 (Zhang et al., 2018), with the widths that give the paper's 544 features."""

    width = 544

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.stem = nn.Sequential(
            _normalised(nn.Conv2d(3, 24, 3, 2, 1, bias=False)), nn.MaxPool2d(3, 2, 1), nn.ReLU()
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                ShuffleUnit(inputs, outputs, first_groups),
                *(ShuffleUnit(outputs, outputs) for _ in range(repeats)),
            )
            for inputs, outputs, first_groups, repeats in (
                (24, 136, 1, 3),
                (136, 272, GROUPS, 7),
                (272, self.width, GROUPS, 3),
            )
        )

    def preprocess(self, images: Tensor) -> Tensor:
        return imagenet_standardise(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        features, x = {}, self.stem(inputs)
        for name, stage in zip(("early", "middle", "top"), self.stages, strict=True):
            features[name] = x = stage(x)
        return features

"""Two small networks that serve every model: the gate, and the one that outlines the lesion."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.imaging.colour import imagenet_standardise, squares_of
from skin_models.imaging.reading import Pixels
from skin_models.models import timm_networks
from skin_models.models.base import Features, Network, layers_with_weights
from skin_models.models.wave_efficientnet import NOISY_STUDENT

WIDTHS = (16, 24, 40, 80, 112)
STATISTICS = 2 * sum(WIDTHS)
DERMOSCOPY = "dermoscopy"
SURE = 0.97  # The glance gives this to nine in ten dermoscopic images, and to little else.
# What the gate can take a picture for, and how it says so.
LOOKS = {
    DERMOSCOPY: "dermoscopy",
    "skin": "an ordinary photograph of skin",
    "everyday": "an everyday photograph",
    "x-ray": "an X-ray",
    "screenshot": "a screenshot or a drawing",
    "blank": "a blank frame",
    "noise": "noise or a texture",
}


class Helper(Network):
    """It sees through the first five of EfficientNet-B0's seven stages, a fifth of its weights."""

    id: ClassVar[str]
    side: ClassVar[int]
    gains_from_cpu_bfloat16 = False
    small = True

    def __init__(self, classes: Sequence[str] = ()) -> None:
        super().__init__(classes)
        self.encoder = _first_stages(timm_networks.untrained(NOISY_STUDENT))

    def load_backbone(self, name: str) -> None:
        self.encoder.load_state_dict(_first_stages(timm_networks.pretrained(name)).state_dict())

    def pretrained_layers(self) -> list[nn.Module]:
        return layers_with_weights(self.encoder)

    def preprocess(self, images: Tensor) -> Tensor:
        return imagenet_standardise(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        features, x = {}, inputs
        for number, stage in enumerate(self.encoder, 1):
            features[f"stage {number}"] = x = stage(x)
        return features


def _first_stages(network: Any) -> nn.Sequential:
    first, *others = network.blocks[: len(WIDTHS)]
    return nn.Sequential(nn.Sequential(network.conv_stem, network.bn1, first), *others)


class Gate(Helper):
    """Both of its steps read each frozen channel's mean and spread.

    A glance at a tiny copy lets clear dermoscopy through, and names the kind of anything else.
    Only then does a support vector machine look at a larger copy, and decide.
    """

    id = "gate"
    glance_side, side = 96, 192
    spread: Tensor
    centre: Tensor
    vectors: Tensor
    votes: Tensor
    threshold: Tensor

    def __init__(self) -> None:
        super().__init__(tuple(LOOKS))
        self.glance = nn.Linear(STATISTICS, len(LOOKS))
        for name in ("centre", "spread"):
            self.register_buffer(name, torch.ones(2 * STATISTICS))
        for name in ("threshold", "vectors", "votes"):
            self.register_buffer(name, torch.zeros(()))
        self.register_load_state_dict_pre_hook(_make_room_for_vectors)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        parts = []
        for maps in super().trunk(inputs).values():
            mean = maps.mean((2, 3), keepdim=True)
            spread = (maps - mean).square().mean((2, 3)).sqrt()
            parts += [mean.flatten(1), (spread + 0.1).log()]
        return {"statistics": torch.cat(parts, 1)}

    def statistics(self, images: Sequence[Pixels], side: int) -> Tensor:
        return self.infer(squares_of(images, side).to(self.device))["statistics"]

    def _standardised(self, rows: Tensor) -> Tensor:
        return (rows - self.centre[: rows.shape[1]]) / self.spread[: rows.shape[1]]

    def classify(self, features: Features) -> Tensor:
        return self.glance(self._standardised(features["statistics"]))

    @torch.no_grad()
    def looks(self, image: Pixels) -> str:
        """A key of `LOOKS`."""
        small = self.statistics([image], self.glance_side)
        shares = self.classify({"statistics": small})[0].softmax(0)
        if shares[0] > SURE:
            return DERMOSCOPY
        both = self._standardised(torch.cat([small, self.statistics([image], self.side)], 1))
        with self.threads():
            likeness = (self.vectors - both).square().mean(1).neg().exp()
        if likeness @ self.votes > self.threshold:
            return DERMOSCOPY
        return self.classes[1 + int(shares[1:].argmax())]


def _make_room_for_vectors(gate: nn.Module, state: dict[str, Tensor], *_: object) -> None:
    for name in {"vectors", "votes"} & set(state):
        gate.register_buffer(name, gate.get_buffer(name).new_empty(state[name].shape))


def _smoothing(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Outliner(Helper):
    """A U-Net that scores each pixel, working down to a quarter of the input's side."""

    id = "outline"
    side = 128

    def __init__(self) -> None:
        super().__init__()
        self.deepest = nn.Sequential(_smoothing(WIDTHS[4], 96), _smoothing(96, 64))
        self.middle = _smoothing(64 + WIDTHS[2], 40)
        self.finest = _smoothing(40 + WIDTHS[1], 24)
        self.scores = nn.Conv2d(24, 1, 3, padding=1, padding_mode="replicate")

    def classify(self, features: Features) -> Tensor:
        """(N, 1, side, side) logits of “lesion”."""
        x = self.deepest(features["stage 5"])
        for layer, skip in ((self.middle, "stage 3"), (self.finest, "stage 2")):
            x = functional.interpolate(x, scale_factor=2, mode="bilinear")
            x = layer(torch.cat([x, features[skip]], 1))
        return functional.interpolate(self.scores(x), scale_factor=4, mode="bilinear")

"""DVFNet's VGG19, with the two dense layers that fine-tune it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.synthetic import DRAWN, drawn
from skin_models.imaging.colour import imagenet_standardise, squares_of, to_grey
from skin_models.imaging.diffusion import diffuse
from skin_models.models.base import Features, Network, layers_with_weights
from skin_models.models.integer_convolution import IntegerConvolution
from skin_models.models.storage import is_int8
from skin_models.models.winograd import Convolution

BLOCKS = ((3, 64, 2), (64, 128, 2), (128, 256, 4), (256, 512, 4), (512, 512, 4))
VGG_FEATURES = 4096


class Vgg19(Network):
    preprocess_is_exportable = False  # Diffusion runs for as long as each image needs.

    def __init__(self, classes: Sequence[str], colour: bool, diffusion: bool) -> None:
        super().__init__(classes)
        self.colour, self.diffusion = colour, diffusion
        self.blocks = nn.ModuleList(
            nn.ModuleList(Convolution(width if index else inputs, width) for index in range(depth))
            for inputs, width, depth in BLOCKS
        )
        for layer in self.pretrained_layers():
            # With torch's default, a signal fades away over sixteen unnormalised layers.
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
        self._stand_ins: dict[nn.Module, IntegerConvolution] = {}
        self.wide = nn.Linear(512, VGG_FEATURES)
        self.classifier = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(VGG_FEATURES, 512), nn.ReLU(), nn.Linear(512, len(classes))
        )

    def freeze(self, sha256: str | None = None) -> None:
        super().freeze(sha256)
        weights = (layer.get_parameter("weight") for layer in self.pretrained_layers())
        self.engine_rounds = any(map(is_int8, weights))

    @contextmanager
    def exporting(self, side: int) -> Iterator[None]:
        self._stand_ins = dict(self._in_integers(side)) if self.engine_rounds else {}
        try:
            yield
        finally:
            self._stand_ins = {}

    def _in_integers(self, side: int) -> Iterator[tuple[nn.Module, IntegerConvolution]]:
        """The drawn lesions set the step sizes. The first block is cheap and the most sensitive to
        rounding, so it is left out."""
        drawings = self.preprocess(squares_of(list(map(drawn, DRAWN)), side))
        x = imagenet_standardise(drawings)
        for number, block in enumerate(self.blocks):
            x = functional.max_pool2d(x, 2) if number else x
            for layer in block.children():
                if number:
                    yield layer, IntegerConvolution(layer, x)
                x = layer(x).relu_()

    def filter(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The images as the pipeline sees them, and the diffusion steps that each took."""
        images = images if self.colour else to_grey(images)
        filtered, steps = diffuse(images) if self.diffusion else (images, torch.zeros(len(images)))
        return filtered.expand(-1, 3, -1, -1), steps

    def preprocess(self, images: Tensor) -> Tensor:
        return self.filter(images)[0]

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """`block 1` to `block 4`, and the fifth as `top`: (N, 512, side/16, side/16)."""
        x = imagenet_standardise(inputs).contiguous(memory_format=torch.channels_last)
        features, stand_ins = {}, self._stand_ins if torch.jit.is_tracing() else {}
        for number, block in enumerate(self.blocks, 1):
            x = functional.max_pool2d(x, 2) if number > 1 else x
            for layer in block.children():
                x = stand_ins[layer](x) if layer in stand_ins else layer(x).relu_()
            features[f"block {number}" if number < len(BLOCKS) else "top"] = x
        return features

    def embedding(self, features: Features) -> Tensor:
        return self.wide(features["top"].float().mean((2, 3))).relu()

    def classify(self, features: Features) -> Tensor:
        return self.classifier(self.embedding(features))

    def pretrained_layers(self) -> list[nn.Module]:
        return layers_with_weights(self.blocks)

    @torch.no_grad()
    def adopt(self, source: Any) -> None:
        """Take the weights of timm's VGG19, or of its VGG16 with the extra layers as identities.

        An identity after a ReLU changes nothing, so the convolutions keep VGG16's function.
        """
        given: list[list[nn.Conv2d]] = [[]]
        for layer in source.features:
            if isinstance(layer, nn.Conv2d):
                given[-1].append(layer)
            elif isinstance(layer, nn.MaxPool2d):
                given.append([])
            elif not isinstance(layer, nn.ReLU):
                raise ValueError(f"VGG19 has no place for {layer}")
        for block, layers in zip(self.blocks, given[:-1], strict=True):
            for own, layer in zip(
                layers_with_weights(block), chain(layers, [None] * 4), strict=False
            ):
                if layer is None:
                    nn.init.dirac_(own.get_parameter("weight"))
                    nn.init.zeros_(own.get_parameter("bias"))
                else:
                    own.load_state_dict(layer.state_dict())
        # Summed over its 7 × 7 positions, the first dense layer reads a pooled map.
        self.wide.weight.copy_(source.pre_logits.fc1.weight.sum((2, 3)))
        self.wide.bias.copy_(source.pre_logits.fc1.bias)

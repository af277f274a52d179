"""LSTM-CNN: an LSTM reads the image patch by patch, and a CNN then reads the LSTM."""

from collections.abc import Sequence
from typing import ClassVar, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.augmentation import Augmentation
from skin_models.imaging.colour import standardise
from skin_models.models.base import About, Choice, Features, Options, SkinModel
from skin_models.models.recipe import RANDOM, SHIPPED, Descent, Recipe, taught
from skin_models.models.views import Panel, View, activation_view, to_map

SKIN_MEAN, SKIN_SPREAD = (0.76, 0.55, 0.57), (0.21, 0.21, 0.24)
HUE_GAIN, TEXTURE_GAIN = 2, 5


class LstmOptions(Options, frozen=True):
    side: int = 100
    patch: int = 5
    embedding: int = 64
    hidden: int = 48  # in each direction
    convolution: Literal["grid", "time-distributed"] = "grid"
    width: int = 64
    dropout: float = 0.3
    lstm: bool = True  # without it, each patch's embedding is only widened to the LSTM's size


def _grid_block(narrow: int, wide: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(narrow, wide, 3, padding=1, bias=False), nn.BatchNorm2d(wide), nn.ReLU(True)
    )


class TimeDistributed(nn.Module):
    """Convolves and pools each step's own values: (N, C, G, G) to (N, filters * C/4, G, G)."""

    FILTERS = 8

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, self.FILTERS, (1, 3), padding=(0, 1)),
            nn.ReLU(),
            nn.MaxPool2d((1, 2)),
            nn.Conv2d(self.FILTERS, self.FILTERS, (1, 3), padding=(0, 1)),
            nn.ReLU(),
            nn.MaxPool2d((1, 2)),
        )

    def forward(self, grid: Tensor) -> Tensor:
        steps = self.layers(grid.flatten(2).transpose(1, 2)[:, None])
        return steps.transpose(2, 3).flatten(1, 2).unflatten(2, grid.shape[2:])


_MODERATE = Augmentation(
    zoom=(0.87, 1.4), light=0.18, tint=0.04, sharpen=1, vignette=0.06, erase=0.15, mixup=0.15
)


class LstmCnn(SkinModel):
    about = About(
        id="lstm-cnn",
        title="LSTM-CNN",
        summary=(
            "Reads a small copy of the image patch by patch, like words in a line, remembering "
            "what came before and after. A convolutional network then classifies that reading."
        ),
        citation=(
            "Abohashish et al., “Enhanced melanoma and non-melanoma skin cancer classification "
            "using a hybrid LSTM-CNN model”, Scientific Reports, 2025"
        ),
        claimed_accuracy=0.962,
        protocol=(
            "On HAM10000, with 80% of the images for training and 20% for test. "
            "It does not say that a lesion stays on one side."
        ),
        preprocessing="RGB in [0, 1]; the embedding amplifies each patch's hue and texture",
    )
    options_type = LstmOptions
    branches = ("LSTM's memory",)
    grad_cam_layer = "top"
    choices: ClassVar = {
        "convolution": Choice("Convolution", {kind: kind for kind in ("grid", "time-distributed")})
    }
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=2,
            stages=(
                Descent(name="fine-tune", epochs=30, learning_rate=7e-4, augmentation=_MODERATE),
            ),
        ),
        "full": Recipe(
            starting_weights=RANDOM,
            options={},
            stages=(
                Descent(
                    name="train",
                    epochs=150,
                    batch=64,
                    class_power=0.3,
                    learning_rate=3e-3,
                    weight_decay=0.1,
                    augmentation=_MODERATE,
                    label_smoothing=0.03,
                ),
                Descent(
                    name="steady",
                    epochs=30,
                    class_power=0.3,
                    learning_rate=1.2e-3,
                    weight_decay=0.1,
                    augmentation=_MODERATE,
                    label_smoothing=0.03,
                    steadiness=4,
                    averaging=0.2,
                ),
            ),
        ),
        "gpu": Recipe(
            starting_weights=RANDOM,
            options={},
            stages=(taught("train", 120, 5e-3, augmentation=_MODERATE, steadiness=4),),
        ),
        "paper": Recipe(
            starting_weights=RANDOM,
            options={"convolution": "time-distributed"},
            stages=(
                Descent(
                    name="train",
                    epochs=50,
                    class_power=1,
                    augmentation=Augmentation(
                        zoom=(0.9, 1.1), stretch=0, shift=0, light=0.1, tint=0, vignette=0
                    ),
                    learning_rate=1e-3,
                    warm_up=0,
                    weight_decay=0,
                    l2=0.001,
                    averaging=0,
                    patience=5,
                ),
            ),
        ),
    }
    options: LstmOptions

    def __init__(self, classes: Sequence[str], options: LstmOptions) -> None:
        super().__init__(classes, options)
        self.grid = options.side // options.patch
        states, width = 2 * options.hidden, options.width
        self.embed = nn.Conv2d(3, options.embedding, options.patch, stride=options.patch)
        self.position = nn.Parameter(0.02 * torch.randn(self.grid**2, options.embedding))
        self.lstm = nn.LSTM(options.embedding, options.hidden, batch_first=True, bidirectional=True)
        for bias in (self.lstm.bias_ih_l0, self.lstm.bias_ih_l0_reverse):
            # The forget gates start mostly shut, so that early training is not smeared along rows.
            cast(Tensor, bias).data[options.hidden : 2 * options.hidden] -= 1.5
        self.bypass = None if options.lstm else nn.Linear(options.embedding, states)
        if options.convolution == "grid":
            self.cnn = nn.Sequential(
                nn.Sequential(_grid_block(states, width), _grid_block(width, width)),
                nn.Sequential(nn.MaxPool2d(2), _grid_block(width, 2 * width)),
                _grid_block(2 * width, 2 * width),
                _grid_block(2 * width, 2 * width),
            )
            self.gather: nn.Module = nn.AdaptiveAvgPool2d(1)
            gathered = 2 * width
        else:
            self.cnn = nn.Sequential(TimeDistributed())
            self.gather = nn.Identity()
            gathered = TimeDistributed.FILTERS * (states // 4) * self.grid**2
        self.dense = nn.Sequential(
            nn.Flatten(),
            nn.Linear(gathered, 128),
            nn.ReLU(),
            nn.Dropout(options.dropout),
            nn.Linear(128, len(classes)),
        )

    def preprocess(self, images: Tensor) -> Tensor:
        return images

    def _patch_sequence(self, images: Tensor) -> Tensor:
        """(N, G², embedding). Each step is a linear function of one patch, plus its position."""
        # Brightness would swamp a patch's faint hue and texture, so both are amplified first.
        x = standardise(images, SKIN_MEAN, SKIN_SPREAD)
        x = x.mean(1, keepdim=True).lerp(x, HUE_GAIN)
        patch = self.options.patch
        flat = functional.interpolate(functional.avg_pool2d(x, patch), scale_factor=patch)
        return self.embed(flat.lerp(x, TEXTURE_GAIN)).flatten(2).transpose(1, 2) + self.position

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """The LSTM's `states` laid on the patch grid (N, 2·hidden, G, G), each `cnn k`, `top`."""
        sequence = self._patch_sequence(inputs)
        # Without its memory, the LSTM reads every patch as a sequence of its own.
        steps = sequence.flatten(0, 1)[:, None] if without else sequence
        # cuDNN may pick float16 even under bfloat16, and a step's small gradients would vanish.
        with torch.autocast("cuda", enabled=False):
            states = self.bypass(steps) if self.bypass else self.lstm(steps)[0]
        states = states.reshape(len(inputs), self.grid**2, -1)
        x = states.transpose(1, 2).unflatten(2, (self.grid, self.grid))
        features = {"input": inputs, "states": x}
        for number, block in enumerate(self.cnn, 1):
            features[f"cnn {number}"] = x = block(x)
        return features | {"top": x}

    def classify(self, features: Features) -> Tensor:
        return self.dense(self.gather(features["top"]))

    def embedding(self, features: Features) -> Tensor:
        return self.gather(features["top"]).flatten(1)

    def training_view(self, features: Features) -> View:
        return self.own_views(features)[0]

    def layer_view(self, features: Features) -> View:
        layers = {"LSTM": features["states"]} | {
            f"CNN block {number}": features[f"cnn {number}"]
            for number in range(1, len(self.cnn) + 1)
        }
        return activation_view(
            layers,
            "Any streaks along the rows come from the LSTM's memory, which runs in reading order.",
        )

    def patch_importance(self, features: Features) -> Tensor:
        """(G, G): to first order, how far the top class's lead would fall without each step."""
        with torch.inference_mode(False), torch.enable_grad():
            states = features["states"].detach().requires_grad_()
            logits = self.head({"top": self.cnn(states)})[0]
            (gradient,) = torch.autograd.grad(logits.max() - logits.mean(), states)
        return (gradient * states.detach())[0].sum(0)

    def own_views(self, features: Features) -> list[View]:
        patch, grid = self.options.patch, self.grid
        tiles = features["input"][0].reshape(3, grid, patch, grid, patch)
        spaced = functional.pad(tiles, (0, 1, 0, 0, 0, 1), value=1).reshape(
            3, -1, grid * (patch + 1)
        )
        states = features["states"][0].abs().flatten(1)
        return [
            View(
                "patches",
                "The patch sequence, and each patch's importance",
                f"The LSTM reads {grid**2} patches row by row from the top left, and also in "
                "reverse. A patch is important where losing the LSTM's output at that step would "
                "weaken the top answer most. This is an estimate from gradients, not attention.",
                [
                    Panel("The patch sequence", to_map(spaced), note=f"{grid**2} patches"),
                    Panel(
                        "The LSTM's output along it",
                        to_map(states.repeat_interleave(grid**2 // len(states) or 1, dim=0)),
                        "strength",
                        note="steps run left to right; a row is one unit",
                    ),
                    Panel(
                        "Patch importance", to_map(self.patch_importance(features).relu()), "cells"
                    ),
                ],
                scale=("none", "strongest"),
            )
        ]

    def departures(self) -> list[str]:
        found = [
            "The paper gives no layer sizes: the patch size, the widths and the two-way LSTM are "
            "our choices. There is no class token, and dropout acts only in the dense layers.",
            "The paper's shape and colour measurements are not inputs to the classifier.",
        ]
        if self.options.convolution == "grid":
            found.append(
                "The LSTM's outputs are laid back on the patch grid and convolved across it, with "
                "batch normalisation and average pooling; the paper convolves each step alone."
            )
        return found

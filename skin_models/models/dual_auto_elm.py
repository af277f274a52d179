"""DualAutoELM: autoencoders on the image and on its spectrum, read by an ELM."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.augmentation import Augmentation
from skin_models.imaging.spectrum import centred_fft, log_magnitude
from skin_models.models.base import (
    About,
    Choice,
    Features,
    LabelledFeatures,
    Options,
    Report,
    SkinModel,
)
from skin_models.models.elm import ExtremeLearningMachine
from skin_models.models.recipe import RANDOM, SHIPPED, Descent, Fit, Recipe, taught
from skin_models.models.views import Panel, View, above_floor, to_map

BOTTLENECK = 16  # channels, which the paper's 1,568 features at 28 px imply
REDUCTION = 8
DOMAINS = {"spatial": "Image", "fft": "Spectrum"}

Levels = tuple[tuple[int, ...], tuple[int, ...]]


class DualOptions(Options, frozen=True):
    side: int = 28
    # The widths of the convolutions before each of the two poolings.
    spatial_widths: Levels = ((32,), (BOTTLENECK,))
    fft_widths: Levels = ((32,), (BOTTLENECK,))
    batch_norm: bool = False
    units: int = 64
    ridges: tuple[float, ...] = (0,)
    activation: Literal["selu", "relu"] = "selu"
    read: tuple[Literal["spatial", "fft"], ...] = ("spatial", "fft")  # what the ELM is given


class _Selu(torch.autograd.Function):
    """SeLU through exp, which on a CPU is several times faster than torch's own expm1."""

    SCALE, ALPHA = 1.0507009873554805, 1.6732632423543772

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        y = x.clamp(max=0).exp_().sub_(1).mul_(_Selu.SCALE * _Selu.ALPHA)
        y.add_(x.relu(), alpha=_Selu.SCALE)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (y,) = ctx.saved_tensors
        return torch.ops.aten.elu_backward(gradient, _Selu.ALPHA, _Selu.SCALE, 1, True, y)


class Selu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return _Selu.apply(x)


class ChannelAttention(nn.Module):
    """(N, C, H, W) activations to their (N, C, 1, 1) gates."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels // REDUCTION, 1)
        self.excite = nn.Conv2d(channels // REDUCTION, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        means = x.sum((2, 3), keepdim=True) / x[0, 0].numel()
        return self.excite(self.squeeze(means).relu()).sigmoid()


def _convolutions(
    widths: Sequence[int], activation: str, batch_norm: bool = False
) -> Iterator[nn.Module]:
    for index, (narrow, wide) in enumerate(pairwise(widths)):
        dilation = min(2**index, 4) if widths[0] > 3 else 1
        # Zero padding would draw a frame on every attention map.
        convolution = nn.Conv2d(narrow, wide, 3, 1, dilation, dilation, padding_mode="replicate")
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="linear")
        yield convolution
        if batch_norm:
            yield nn.BatchNorm2d(wide)
        yield Selu() if activation == "selu" else nn.ReLU()


class Autoencoder(nn.Module):
    """(N, 3, S, S) to a (N, 16, S/4, S/4) bottleneck, and back."""

    def __init__(self, widths: Levels, options: DualOptions) -> None:
        super().__init__()
        first, second = widths
        self.levels = nn.ModuleList(
            nn.Sequential(*_convolutions(level, options.activation, options.batch_norm))
            for level in ((3, *first), (first[-1], *second))
        )
        self.attention = nn.ModuleList(ChannelAttention(level[-1]) for level in widths)
        self.decoder = nn.Sequential(
            *_convolutions((second[-1], 16), options.activation),
            nn.Upsample(scale_factor=2),
            *_convolutions((16, 16), options.activation),
            nn.ConvTranspose2d(16, 3, 2, stride=2),
            nn.Sigmoid(),
        )

    def encode(self, x: Tensor) -> Features:
        features = {"input": x}
        x = (x - 0.5) * 4
        for number, (level, attention) in enumerate(
            zip(self.levels, self.attention, strict=True), 1
        ):
            features[f"activations {number}"] = x = level(x)
            features[f"gates {number}"] = gates = attention(x)
            # Gates are positive, so pooling first gives the same result for a quarter of the work.
            x = functional.max_pool2d(x, 2) * gates
        return features | {"bottleneck": x}


def _gate_weighted_mean(features: Features, domain: str, level: int) -> Tensor:
    gates = features[f"{domain} gates {level}"][0]
    return (features[f"{domain} activations {level}"][0] * gates).sum(0) / gates.sum()


_MILD = Augmentation(zoom=(0.87, 1.35), light=0.15, tint=0.03, sharpen=0.8, vignette=0.05)
_PAPER = Augmentation(
    rotation=20, zoom=(0.9, 1.1), stretch=0, shift=0.1, light=0, tint=0, vignette=0
)
_ENLARGED = {
    "side": 48,
    "spatial_widths": ((32,), (64, 64, 64, BOTTLENECK)),
    "fft_widths": ((16,), (32, BOTTLENECK)),
    "batch_norm": True,
    "units": 2048,
    "ridges": (1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
}


def _solve_stage(
    epochs: float, augmentation: Augmentation, time_share: float, name: str = "ELM"
) -> Fit:
    return Fit(
        name=name,
        epochs=epochs,
        batch=128,
        class_power=0,
        augmentation=augmentation,
        time_share=time_share,
    )


class DualAutoElm(SkinModel):
    about = About(
        id="dual-auto-elm",
        title="DualAutoELM",
        summary=(
            "Two small networks compress a thumbnail of the lesion and its frequency spectrum. A "
            "fixed random layer, the extreme learning machine, turns both into an answer."
        ),
        citation=(
            "Maurya et al., “Skin cancer detection through attention guided dual autoencoder "
            "approach with extreme learning machine”, Scientific Reports 14, 2024"
        ),
        claimed_accuracy=0.977,
        protocol=(
            "On HAM10000, with random oversampling and augmentation. It reports an 80/20 split "
            "made after the augmentation, and does not mention lesion ids."
        ),
        preprocessing="RGB in [0, 1], beside each channel's centred log-magnitude spectrum",
        grad_cam_note="It covers the image encoder; the spectrum has no place on the lesion.",
    )
    options_type = DualOptions
    branches = ("spatial encoder", "FFT encoder")
    grad_cam_layer = "spatial bottleneck"
    preprocess_is_exportable = False  # The exporter has no FFT.
    choices: ClassVar = {
        "units": Choice("ELM width", {str(units): units for units in (64, 512, 2048, 4096)})
    }
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=2,
            stages=(
                Descent(name="autoencoders", epochs=25, learning_rate=7e-4, augmentation=_MILD),
                _solve_stage(12, _MILD, time_share=0.3),
            ),
        ),
        "full": Recipe(
            starting_weights=RANDOM,
            options=_ENLARGED,
            stages=(
                Descent(
                    name="autoencoders",
                    epochs=150,
                    batch=64,
                    class_power=0.3,
                    learning_rate=3e-3,
                    augmentation=_MILD,
                ),
                _solve_stage(8, _MILD, time_share=0.1),
                Descent(
                    name="steady",
                    epochs=30,
                    time_share=2.3,
                    class_power=0.3,
                    optimiser="shampoo",
                    learning_rate=1.5e-3,
                    augmentation=_MILD,
                    steadiness=1.5,
                    averaging=0.2,
                ),
                _solve_stage(8, _MILD, time_share=0.3, name="final ELM"),
            ),
        ),
        "gpu": Recipe(
            starting_weights=RANDOM,
            options=_ENLARGED,
            stages=(
                taught("autoencoders", 100, 4e-3, augmentation=_MILD, hint_weight=1),
                _solve_stage(6, _MILD, time_share=0.1),
            ),
        ),
        "paper": Recipe(
            starting_weights=RANDOM,
            options={},
            stages=(
                Descent(
                    name="autoencoders",
                    epochs=50,
                    batch=128,
                    class_power=0,
                    augmentation=_PAPER,
                    learning_rate=1e-3,
                    warm_up=0,
                    cosine=False,
                    weight_decay=0,
                    classification_weight=0,
                    averaging=0,
                ),
                _solve_stage(5, _PAPER, time_share=0.1),
            ),
        ),
    }
    options: DualOptions

    def __init__(self, classes: Sequence[str], options: DualOptions) -> None:
        super().__init__(classes, options)
        self.spatial = Autoencoder(options.spatial_widths, options)
        self.fft = Autoencoder(options.fft_widths, options)
        channels = {"spatial": options.spatial_widths[1][-1], "fft": options.fft_widths[1][-1]}
        features = sum(channels[domain] for domain in options.read) * (options.side // 4) ** 2
        self.elm = ExtremeLearningMachine(features, options.units, len(classes))

    def _autoencoders(self) -> dict[str, Autoencoder]:
        return {"spatial": self.spatial, "fft": self.fft}

    def preprocess(self, images: Tensor) -> Tensor:
        """(N, 6, S, S): the image, then its spectrum, where a white frame's mean would reach 1."""
        ceiling = torch.tensor(255.0 * images.shape[-1]).log1p()
        return torch.cat([images, log_magnitude(centred_fft(images)) / ceiling], dim=1)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """Each domain's `input`, `activations k`, `gates k` and `bottleneck`."""
        features: Features = {}
        for (domain, autoencoder), branch, planes in zip(
            self._autoencoders().items(), self.branches, inputs.chunk(2, dim=1), strict=True
        ):
            encoded = autoencoder.encode(planes.contiguous(memory_format=torch.channels_last))
            if without == branch:
                encoded["bottleneck"] = torch.zeros_like(encoded["bottleneck"])
            features |= {f"{domain} {name}": values for name, values in encoded.items()}
        return features

    def embedding(self, features: Features) -> Tensor:
        bottlenecks = (features[f"{domain} bottleneck"] for domain in self.options.read)
        return torch.cat([maps.flatten(1) for maps in bottlenecks], 1)

    def classify(self, features: Features) -> Tensor:
        if "sums" in features:
            return self.elm.read(features["sums"])
        return self.elm(self.embedding(features))

    @torch.no_grad()
    def infer(self, images: Tensor, without: str | None = None) -> Features:
        """With the ELM's `sums`, so that Grad-CAM need not read its large matrix again."""
        features = super().infer(images, without)
        if not self.engine or "spatial" not in self.options.read:
            return features
        with self.threads():
            return features | {"sums": self.elm.sums(self.embedding(features))}

    def nudged(self, features: Features, nudges: Tensor) -> Features:
        if "sums" not in features:
            return super().nudged(features, nudges)
        return {"sums": features["sums"] + nudges @ self._sums_per_channel.T}

    @cached_property
    def _sums_per_channel(self) -> Tensor:
        """(units, channels): what a nudge of one to the image's bottleneck adds."""
        places, channels = (self.options.side // 4) ** 2, self.options.spatial_widths[1][-1]
        first = self.options.read.index("spatial") * self.options.fft_widths[1][-1]
        return self.elm.hidden_weight.unflatten(1, (-1, places))[:, first:][:, :channels].sum(2)

    def _reconstruct(self, features: Features, domain: str) -> Tensor:
        return self._autoencoders()[domain].decoder(features[f"{domain} bottleneck"]).float()

    def _reconstruction_error(self, features: Features, domain: str) -> Tensor:
        return functional.mse_loss(self._reconstruct(features, domain), features[f"{domain} input"])

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        # Scaled so that a classification loss beside it does not drown it.
        return 50 * sum(self._reconstruction_error(features, domain) for domain in DOMAINS)

    def fit(self, train: LabelledFeatures, val: LabelledFeatures, report: Report) -> None:
        self.elm.fit(
            ((self.embedding(features), labels) for features, labels in train),
            ((self.embedding(features), labels) for features, labels in val),
            self.options.ridges,
        )

    def layer_view(self, features: Features) -> View:
        spectrum = to_map(features["fft input"][0].mean(0))
        return View(
            "attention",
            "Attention, layer by layer",
            "Channel attention turns some pattern detectors up and others down, and a map shows "
            "where the favoured ones respond. The spectrum encoder's maps lie on the spectrum, not "
            "on the skin: the centre is coarse shape, and the rim is fine texture.",
            [
                Panel(
                    f"{name} encoder, level {level}",
                    above_floor(_gate_weighted_mean(features, domain, level)),
                    "heat",
                    backdrop=spectrum if domain == "fft" else None,
                )
                for domain, name in DOMAINS.items()
                for level in (1, 2)
            ],
            scale=("weakest response", "strongest"),
        )

    def own_views(self, features: Features) -> list[View]:
        panels = []
        for domain, name in DOMAINS.items():
            given, rebuilt = features[f"{domain} input"], self._reconstruct(features, domain)
            error = 255 * float((given - rebuilt).abs().mean())
            panels += [
                Panel(f"{name} given", to_map(given[0])),
                Panel(f"{name} rebuilt", to_map(rebuilt[0]), note=f"mean error {error:.1f} of 255"),
            ]
        return [
            View(
                "reconstructions",
                "What the two autoencoders keep",
                f"Each autoencoder squeezes its input into {self.elm.features // 2:,} numbers and "
                "tries to rebuild it. The classifier sees only those numbers, so a structure "
                "that is missing from the thumbnail cannot have shaped the answer.",
                panels,
            )
        ]

    def training_view(self, features: Features) -> View:
        return self.own_views(features)[0]

    def departures(self) -> list[str]:
        options, published = self.options, DualOptions()
        found = [
            "The spectrum is centred and log-scaled; the paper takes the plain magnitude.",
            "The bottleneck's width follows from the paper's feature counts; the other layer "
            "sizes, and the decoders, are our reading.",
            "The ELM's hidden weights are random signs, so that each takes one bit on disk.",
        ]
        if options.side != published.side:
            found.append(f"The input is {options.side} px; the paper uses 28 px on HAM10000.")
        if options.spatial_widths != published.spatial_widths:
            found.append("Each encoder's second level has several convolutions, some dilated.")
        if options.batch_norm:
            found.append("Batch normalisation comes before each SeLU in the encoders.")
        if (options.units, options.ridges) != (published.units, published.ridges):
            found.append(
                f"The ELM has {options.units:,} units and a ridge term of {self.elm.ridge:.0e}, "
                "chosen on val; the paper has 64 and a pseudo-inverse."
            )
        return found

"""Wave-EfficientNet: EfficientNet-B0 with wavelet sub-bands fused in where resolutions match."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, cast, get_args

import torch
from torch import Tensor, nn

from skin_models.data.augmentation import Augmentation
from skin_models.imaging.colour import imagenet_standardise, shades_of_grey
from skin_models.imaging.wavelets import BANDS, rectified_haar
from skin_models.models import timm_networks
from skin_models.models.base import About, Choice, Features, Options, SkinModel, layers_with_weights
from skin_models.models.recipe import SHIPPED, Descent, Recipe, taught
from skin_models.models.views import Panel, View, above_floor, to_map

Fusion = Literal["add", "weighted", "attention", "concatenate"]

NOISY_STUDENT = "tf_efficientnet_b0.ns_jft_in1k"
# Wavelet level -> the backbone stage whose output has that resolution, and its channels.
JOINS = {1: (0, 16), 2: (1, 24), 3: (2, 40), 4: (3, 80)}
CORNER_PENALTY = 0.3
LAYERS_BEFORE_LEVEL_2 = 24


class WaveOptions(Options, frozen=True):
    side: int = 224
    levels: tuple[Literal[1, 2, 3, 4], ...] = (2,)
    fusion: Fusion = "weighted"


class WaveletFusion(nn.Module):
    """Joins (N, 12, H, W) sub-bands to (N, C, H, W) backbone features."""

    def __init__(self, channels: int, kind: Fusion) -> None:
        super().__init__()
        self.kind = kind
        # Detail bands are some thirty times fainter than the approximation.
        self.normalise = nn.BatchNorm2d(12, affine=False)
        self.project = nn.Conv2d(12, channels, 1)
        if kind == "weighted":
            self.weight = nn.Parameter(torch.full((channels,), 0.3))
        elif kind == "attention":
            self.gate = nn.Conv2d(2 * channels, channels, 1)
            nn.init.constant_(cast(Tensor, self.gate.bias), -2)
        elif kind == "concatenate":
            self.mix = nn.Conv2d(2 * channels, channels, 1, bias=False)
            with torch.no_grad():
                self.mix.weight[:, :channels, 0, 0] = torch.eye(channels)

    def forward(self, backbone: Tensor, bands: Tensor) -> Tensor:
        wavelet = self.project(self.normalise(bands))
        match self.kind:
            case "add":
                return backbone + wavelet
            case "weighted":
                return backbone + self.weight[:, None, None].to(wavelet.dtype) * wavelet
            case "attention":
                return backbone + self.gate(torch.cat([backbone, wavelet], 1)).sigmoid() * wavelet
            case "concatenate":
                return self.mix(torch.cat([backbone, wavelet], 1))

    def band_shares(self) -> Tensor:
        """Each band's share of the learned weights, over its three colours."""
        weights = self.project.weight.detach()[:, :, 0, 0]
        if self.kind == "weighted":
            weights = weights * self.weight.detach()[:, None]
        sizes = weights.view(-1, len(BANDS)).norm(dim=0)
        return sizes / sizes.sum()


def _paper_stage(name: str, frozen_layers: int, learning_rate: float, epochs: int) -> Descent:
    return Descent(
        name=name,
        epochs=epochs,
        time_share=epochs,
        batch=16,
        class_power=1,
        augmentation=Augmentation(zoom=(1, 1), stretch=0, shift=0, light=0, tint=0, vignette=0),
        learning_rate=learning_rate,
        weight_decay=0,
        frozen_layers=frozen_layers,
        focal_gamma=2,
        averaging=0,
        patience=5,
    )


class WaveEfficientNet(SkinModel):
    about = About(
        id="wave-efficientnet",
        title="Wave-EfficientNet",
        summary=(
            "A network that first learned from everyday photographs, and is also handed the "
            "lesion's fine texture as wavelet sub-bands."
        ),
        citation=(
            "Aboulmira et al., “Hybrid Model with Wavelet Decomposition and EfficientNet for "
            "Accurate Skin Cancer Classification”, Journal of Cancer 16(2), 2025"
        ),
        claimed_accuracy=0.947,
        protocol=(
            "On HAM10000, as the best of the wavelet levels and fusions that it tried. "
            "It does not say that a lesion stays on one side."
        ),
        preprocessing="Shades-of-Grey colour constancy, then ImageNet's mean and spread",
    )
    options_type = WaveOptions
    branches = ("wavelets",)
    grad_cam_layer = "top"
    linear_head = True
    choices: ClassVar = {
        "levels": Choice(
            "Wavelet levels", {str(n): (n,) for n in JOINS} | {"all": tuple(JOINS), "none": ()}
        ),
        "fusion": Choice("Fusion", {kind: kind for kind in get_args(Fusion)}),
    }
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=2,
            stages=(
                Descent(
                    name="fine-tune",
                    epochs=12,
                    learning_rate=5e-4,
                    frozen_layers=-42,
                    frozen_depthwise=True,
                ),
            ),
        ),
        "full": Recipe(
            starting_weights=NOISY_STUDENT,
            options={},
            stages=(
                Descent(
                    name="fine-tune",
                    epochs=60,
                    class_power=0.4,
                    augmentation=Augmentation(
                        zoom=(0.8, 1.45), light=0.22, tint=0.05, sharpen=1.2, erase=0.4, mixup=0.3
                    ),
                    learning_rate=7e-4,
                    frozen_layers=LAYERS_BEFORE_LEVEL_2,
                    first_layer_rate=0.45,
                    side_scales=(5 / 7, 6 / 7, 1),
                    teachers=("lstm-cnn", "dual-auto-elm"),
                    averaging=0.15,
                ),
            ),
        ),
        "gpu": Recipe(
            starting_weights=NOISY_STUDENT,
            options={},
            stages=(taught("fine-tune", 120, 1.5e-3, first_layer_rate=0.3),),
        ),
        "paper": Recipe(
            starting_weights=NOISY_STUDENT,
            options={},
            stages=(
                _paper_stage("top 10 layers", -10, 1e-3, epochs=5),
                _paper_stage("top 20 layers", -20, 3e-4, epochs=5),
                _paper_stage("all layers", 0, 1e-4, epochs=30),
            ),
        ),
    }
    options: WaveOptions

    def __init__(self, classes: Sequence[str], options: WaveOptions) -> None:
        super().__init__(classes, options)
        self.backbone = timm_networks.untrained(NOISY_STUDENT, drop_path_rate=0.15)
        self.fusions = nn.ModuleDict(
            {str(level): WaveletFusion(JOINS[level][1], options.fusion) for level in options.levels}
        )
        self.dropout = nn.Dropout(0.3)
        self.classifier = nn.Linear(self.backbone.num_features, len(classes))

    def preprocess(self, images: Tensor) -> Tensor:
        return shades_of_grey(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """`bands k` (N, 12, side/2^k, side/2^k), `stage k` before its last block, and `top`."""
        backbone = self.backbone
        pyramid = rectified_haar(inputs, max(self.options.levels, default=0))
        features = {f"bands {level}": pyramid[level - 1] for level in self.options.levels}
        level_at = {JOINS[level][0]: level for level in self.options.levels}
        x = backbone.bn1(backbone.conv_stem(imagenet_standardise(inputs)))
        for index, stage in enumerate(backbone.blocks):
            for block in stage:
                features[f"stage {index}"], x = x, block(x)
            if index in level_at and without != "wavelets":
                level = level_at[index]
                features[f"before join {level}"] = x
                x = self.fusions[str(level)](x, features[f"bands {level}"])
        return features | {"top": backbone.bn2(backbone.conv_head(x))}

    def classify(self, features: Features) -> Tensor:
        return self.classifier(self.dropout(self.embedding(features)))

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        """Penalises a top-left corner that is more active than the other three.

        The noisy-student weights keep a summary of the whole image in that cell. Left alone, it
        takes the peak of most Grad-CAMs, although nothing there mattered.
        """
        corners = features["top"][:, :, [0, 0, -1, -1], [0, -1, 0, -1]].float()
        activity = corners.square().mean((0, 1)).sqrt()
        return CORNER_PENALTY * (activity[0] - activity[1:].mean().detach()).relu()

    def pretrained_layers(self) -> list[nn.Module]:
        return layers_with_weights(self.backbone)

    def load_backbone(self, name: str) -> None:
        self.backbone.load_state_dict(timm_networks.pretrained(name).state_dict())

    def layer_view(self, features: Features) -> View:
        panels = [
            Panel(
                f"Stage {index + 1}",
                above_floor(_excited(stage[-1], features[f"stage {index}"])[0].mean(0)),
                "heat",
            )
            for index, stage in enumerate(self.backbone.blocks)
        ]
        return View(
            "attention",
            "Attention, layer by layer",
            "Each stage turns some of its pattern detectors up and others down "
            "(squeeze-and-excitation). A map shows where the favoured ones respond: edges and "
            "texture early, larger structures late. It is the same for every diagnosis.",
            panels,
            scale=("weakest response", "strongest"),
        )

    def own_views(self, features: Features) -> list[View]:
        if not self.options.levels:
            return []
        panels, shares, changes = [], {}, []
        for level in self.options.levels:
            fusion = cast(WaveletFusion, self.fusions[str(level)])
            given, before = features[f"bands {level}"], features[f"before join {level}"]
            change = (fusion(before, given) - before).norm() / before.norm()
            changes.append(f"{change:.0%} at level {level}")
            bands = given[0].unflatten(0, (3, len(BANDS))).transpose(0, 1)
            learned = fusion.band_shares().tolist()
            for (name, meaning), band, share in zip(BANDS.items(), bands, learned, strict=True):
                label = f"Level {level} {name}: {meaning}"
                shares[label] = share
                if name == "LL":
                    panels.append(Panel(label, to_map(band)))
                else:
                    panels.append(Panel(label, to_map(band.mean(0)), "strength"))
        return [
            View(
                "received-sub-bands",
                "The sub-bands that the network receives",
                "The image is squeezed to a square and its colour cast removed, then split by the "
                "paper's own variant of the Haar wavelet. The network gets each band in red, green "
                "and blue; the three detail pictures show their mean.",
                panels,
                scale=("smooth", "strongest detail"),
            ),
            View(
                "fusion-weights",
                "Learned fusion weights",
                "How training divided the wavelet branch's weight among the bands, the same "
                "for every image. For this one, the bands change the network's own features by "
                f"{', '.join(changes)}.",
                bars=shares,
            ),
        ]

    def training_view(self, features: Features) -> View:
        return (self.own_views(features) or [self.layer_view(features)])[-1]

    def departures(self) -> list[str]:
        return [
            "The paper does not say how 12 wavelet channels meet a wider feature map: we "
            "normalise them and use a 1 × 1 convolution, with a fusion weight for each channel.",
            "Each wavelet level decomposes the previous level's approximation band.",
            "A small extra loss stops the backbone from storing its answer in one corner of its "
            "last feature map, where it would mislead Grad-CAM.",
            "Stochastic depth of 0.15 and dropout of 0.3 are our choices.",
        ]


def _excited(block: Any, x: Tensor) -> Tensor:
    """A block's activations just after its squeeze-and-excitation gate."""
    if hasattr(block, "conv_pwl"):
        return block.se(block.bn2(block.conv_dw(block.bn1(block.conv_pw(x)))))
    return block.se(block.bn1(block.conv_dw(x)))

"""Reference: a plain ConvNeXt-T, which teaches the papers' models and shows what they add."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor, nn

from skin_models.data.augmentation import Augmentation
from skin_models.imaging.colour import imagenet_standardise
from skin_models.models import timm_networks
from skin_models.models.base import About, Features, Options, SkinModel
from skin_models.models.integer_linear import IntegerLinear, IntegerLinearAfterGelu
from skin_models.models.recipe import SHIPPED, Descent, Recipe
from skin_models.models.views import View, activation_view

CONVNEXT = "convnext_tiny.fb_in22k_ft_in1k"
LAYERS_BEFORE_STAGE_2, LAYERS_BEFORE_STAGE_3 = 4, 9


class ReferenceOptions(Options, frozen=True):
    side: int = 224


FULL = Recipe(
    starting_weights=CONVNEXT,
    options={"side": 256},
    stages=(
        Descent(
            name="fine-tune",
            epochs=30,
            augmentation=Augmentation(
                zoom=(0.8, 1.5), light=0.25, tint=0.07, sharpen=1.2, erase=0.4, mixup=0.3
            ),
            learning_rate=2.5e-4,
            frozen_layers=LAYERS_BEFORE_STAGE_3,
            frozen_depthwise=True,
            first_layer_rate=0.5,
            side_scales=(5 / 8, 6 / 8, 7 / 8),
            label_smoothing=0.05,
            averaging=0.2,
        ),
        # By now it is too sure of the rare classes, which it has seen many times over.
        Descent(
            name="distil",
            epochs=20,
            time_share=0.8,
            class_power=0.5,
            augmentation=Augmentation(
                zoom=(0.85, 1.45), light=0.2, tint=0.04, sharpen=1.2, erase=0.3, mixup=0.4
            ),
            learning_rate=2e-4,
            frozen_layers=LAYERS_BEFORE_STAGE_2,
            frozen_depthwise=True,
            first_layer_rate=0.7,
            side_scales=(7 / 8,),
            teachers=("lstm-cnn", "dual-auto-elm"),
            teacher_share=0.4,
            averaging=0.3,
        ),
        Descent(
            name="enlarge",
            epochs=10,
            augmentation=Augmentation(
                zoom=(0.9, 1.45), light=0.2, tint=0.05, sharpen=1.2, vignette=0.15
            ),
            learning_rate=1e-4,
            frozen_layers=LAYERS_BEFORE_STAGE_3,
            frozen_depthwise=True,
            teachers=("lstm-cnn", "dual-auto-elm"),
            teacher_share=0.2,
            averaging=0.4,
        ),
    ),
)


class Reference(SkinModel):
    about = About(
        id="reference",
        title="Reference",
        summary=(
            "No paper's model: a plain modern network with no special features, to measure the "
            "five papers' ideas against."
        ),
        citation=(
            "ConvNeXt-T, from Liu et al., “A ConvNet for the 2020s”, IEEE Conference on Computer "
            "Vision and Pattern Recognition, 2022"
        ),
        claimed_accuracy=None,
        preprocessing="ImageNet's mean and spread",
    )
    options_type = ReferenceOptions
    branches = ()
    grad_cam_layer = "stage 4"
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=1.5,
            stages=(
                Descent(
                    name="fine-tune",
                    epochs=12,
                    learning_rate=2e-4,
                    frozen_layers=-3,
                    frozen_depthwise=True,
                ),
            ),
        ),
        "full": FULL,
        # Three plain fine-tunings of every layer, averaged, scored 0.07 less on val.
        "gpu": FULL,
        # The fine-tuning settings of the ConvNeXt paper's appendix.
        "paper": Recipe(
            starting_weights=CONVNEXT,
            options={},
            stages=(
                Descent(
                    name="fine-tune",
                    epochs=30,
                    class_power=1,
                    augmentation=Augmentation(vignette=0, erase=0.25),
                    learning_rate=5e-5,
                    warm_up=0,
                    weight_decay=1e-8,
                    first_layer_rate=0.8**12,
                    label_smoothing=0.1,
                    averaging=0,
                ),
            ),
        ),
    }

    def __init__(self, classes: Sequence[str], options: ReferenceOptions) -> None:
        super().__init__(classes, options)
        self.backbone = timm_networks.untrained(CONVNEXT, drop_path_rate=0.15)
        for stage in self.backbone.stages:
            for block in stage.blocks:
                block.mlp.fc1 = IntegerLinear(block.mlp.fc1)
                block.mlp.fc2 = IntegerLinearAfterGelu(block.mlp.fc2)
        self.classifier = nn.Linear(self.backbone.num_features, len(classes))
        nn.init.normal_(self.classifier.weight, std=0.005)

    def freeze(self, sha256: str | None = None) -> None:
        super().freeze(sha256)
        layers = [layer for layer in self.modules() if isinstance(layer, IntegerLinear)]
        for layer in layers:
            layer.freeze()
        self.engine_rounds = any(layer.rounds for layer in layers)

    def preprocess(self, images: Tensor) -> Tensor:
        return imagenet_standardise(images)

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """`stage 1` to `stage 4`, at 1/4 to 1/32 of the side."""
        features, x = {}, self.backbone.stem(inputs)
        for number, stage in enumerate(self.backbone.stages, 1):
            features[f"stage {number}"] = x = stage(x)
        return features

    def embedding(self, features: Features) -> Tensor:
        return self.backbone.forward_head(features["stage 4"])

    def classify(self, features: Features) -> Tensor:
        return self.classifier(self.embedding(features))

    def pretrained_layers(self) -> list[nn.Module]:
        layers = [self.backbone.stem]
        for index, stage in enumerate(self.backbone.stages):
            layers += [stage.downsample, *stage.blocks] if index else stage.blocks
        return layers

    def load_backbone(self, name: str) -> None:
        self.backbone.load_state_dict(timm_networks.pretrained(name).state_dict())

    def layer_view(self, features: Features) -> View:
        return activation_view({name.capitalize(): maps for name, maps in features.items()})

    def departures(self) -> list[str]:
        return ["ConvNeXt's authors did not study skin; the network is theirs, unchanged."]

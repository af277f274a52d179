"""DVFNet: VGG19 and HOG features of a diffused image, selected by entropy and read by a CNN."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from torch import Tensor

from skin_models.data.augmentation import UNCHANGED, Augmentation
from skin_models.imaging.colour import to_grey
from skin_models.imaging.regions import HOG_FEATURES, darker_cluster, hog_features, hog_picture
from skin_models.models import timm_networks
from skin_models.models.base import (
    YES_OR_NO,
    About,
    Choice,
    Features,
    LabelledFeatures,
    Options,
    Report,
    SkinModel,
    collect,
)
from skin_models.models.entropy import entropy, information_gain
from skin_models.models.feature_cnn import FeatureCnn, smote_tomek
from skin_models.models.feature_tables import KEPT_SCALE, Standardiser, kept_panel
from skin_models.models.recipe import SHIPPED, Descent, Fit, Recipe, taught
from skin_models.models.vgg import VGG_FEATURES, Vgg19
from skin_models.models.views import Panel, View, activation_view, to_map

WIDTHS = (VGG_FEATURES, HOG_FEATURES)
SELECTED = 1186
SELECTION = "selection and classifier"
LAYERS_BEFORE_BLOCK_2, LAYERS_BEFORE_BLOCK_3 = 2, 4


class DvfOptions(Options, frozen=True):
    side: int = 128
    colour: bool = True
    diffusion: bool = True
    ranking: Literal["entropy", "information gain"] = "information gain"
    hog_places: int | None = 128  # among the selected features; None ranks both branches together
    hog_weight: float = 0.3
    smote_tomek: bool = True
    classifier_epochs: int = 6


_MODERATE = Augmentation(zoom=(0.87, 1.45), light=0.17, tint=0.04, sharpen=1, vignette=0.07)


def _distil(
    name: str, learning_rate: float, frozen_layers: int, sides: tuple[float, ...], time_share: float
) -> Descent:
    return Descent(
        name=name,
        part="vgg",
        epochs=30,
        time_share=time_share,
        augmentation=_MODERATE,
        optimiser="shampoo",
        learning_rate=learning_rate,
        frozen_layers=frozen_layers,
        first_layer_rate=0.5,
        side_scales=sides,
        notes_from="reference",
        teacher_share=0.6,
        averaging=0.1,
    )


class DvfNet(SkinModel):
    about = About(
        id="dvfnet",
        title="DVFNet",
        summary=(
            "Smooths away noise, then describes the lesion twice: by a deep network, and by a "
            "classic tally of edge directions. A small network reads the best of both lists."
        ),
        citation=(
            "Naeem and Anees, “DVFNet: A deep feature fusion-based model for the "
            "multiclassification of skin cancer utilizing dermoscopy images”, PLOS ONE 19(3), 2024"
        ),
        claimed_accuracy=0.983,
        protocol=(
            "On 4,843 ISIC 2019 images in eight classes, balanced by SMOTE-Tomek and split "
            "70/10/20. It does not say that a lesion stays on one side."
        ),
        preprocessing="Anisotropic diffusion, then ImageNet's mean and spread for VGG19",
        grad_cam_note="It covers the VGG19 branch, not the HOG features.",
    )
    options_type = DvfOptions
    branches = ("VGG19 features", "HOG features")
    grad_cam_layer = "top"
    exportable = False  # VGG19 alone is: diffusion and k-means run as long as each image needs.
    choices: ClassVar = {
        "smote_tomek": Choice("SMOTE-Tomek", YES_OR_NO),
        "diffusion": Choice("Anisotropic diffusion", YES_OR_NO),
        "colour": Choice("Colour", YES_OR_NO),
    }
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=1.5,
            stages=(
                Descent(name="VGG19", part="vgg", epochs=6, learning_rate=1e-4, frozen_layers=-4),
                Fit(name=SELECTION, epochs=3, time_share=0.7, augmentation=_MODERATE, halved=True),
            ),
        ),
        "full": Recipe(
            starting_weights="vgg16.tv_in1k",
            options={},
            stages=(
                _distil("VGG19 on small images", 4e-4, LAYERS_BEFORE_BLOCK_2, (0.5, 0.5, 0.75), 1),
                _distil("VGG19", 2.5e-4, LAYERS_BEFORE_BLOCK_3, (0.75, 0.75, 1), 0.75),
                Fit(
                    name=SELECTION, epochs=0.5, time_share=0.1, augmentation=_MODERATE, halved=True
                ),
            ),
        ),
        "gpu": Recipe(
            starting_weights="vgg16.tv_in1k",
            options={"side": 160},
            stages=(
                taught("VGG19", 50, 4e-4, part="vgg", first_layer_rate=0.3),
                Fit(name=SELECTION, epochs=1, batch=128, time_share=0.1, augmentation=_MODERATE),
            ),
        ),
        "paper": Recipe(
            starting_weights="vgg19.tv_in1k",
            options={
                "side": 224,
                "colour": False,
                "ranking": "entropy",
                "hog_places": None,
                "hog_weight": 1,
                "classifier_epochs": 40,
            },
            stages=(
                Descent(
                    name="VGG19",
                    part="vgg",
                    epochs=40,
                    class_power=1,
                    augmentation=UNCHANGED,
                    optimiser="rmsprop",
                    learning_rate=2e-5,
                    cosine=False,
                    weight_decay=0,
                    l2=1e-5,
                    averaging=0,
                    patience=5,
                ),
                Fit(name=SELECTION, epochs=1, time_share=0.1, in_turn=True, augmentation=UNCHANGED),
            ),
        ),
    }
    options: DvfOptions
    selected: Tensor

    def __init__(self, classes: Sequence[str], options: DvfOptions) -> None:
        super().__init__(classes, options)
        self.vgg = Vgg19(classes, options.colour, options.diffusion)
        self.standardiser = Standardiser(sum(WIDTHS))
        self.register_buffer("selected", torch.arange(SELECTED))
        self.cnn = FeatureCnn(SELECTED, len(classes))

    def freeze(self, sha256: str | None = None) -> None:
        super().freeze(sha256)
        self.vgg.freeze(sha256)
        self.engine, self.engine_rounds = self.vgg.engine, self.vgg.engine_rounds

    def preprocess(self, images: Tensor) -> Tensor:
        return images

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """The `input`, `filtered` after its `steps`, its `region`, `hog`, and VGG19's maps."""
        filtered, steps = self.vgg.filter(inputs)
        grey = to_grey(filtered)
        region = darker_cluster(grey)
        features = {"input": inputs, "filtered": filtered, "steps": steps, "region": region}
        if without != "HOG features":
            features["hog"] = hog_features(grey * region)
        if without != "VGG19 features":
            features |= self.vgg.trunk(filtered)
        return features

    @torch.no_grad()
    def infer(self, images: Tensor, without: str | None = None) -> Features:
        if without == "VGG19 features" or not self.engine:
            return self.features(images, without)
        with self.threads():
            features = self.features(images, without="VGG19 features")
        if without:
            del features["hog"]
        filtered = features["filtered"]
        return features | (self.engine.run(filtered) or self.vgg.trunk(filtered))

    def embedding(self, features: Features) -> Tensor:
        """(N, 7876). A branch that was left out gives the training set's mean."""
        vgg, hog = self.standardiser.mean.expand(len(features["input"]), -1).split(WIDTHS, 1)
        if "top" in features:
            vgg = self.vgg.embedding(features)
        return torch.cat([vgg, features.get("hog", hog)], 1)

    def _select(self, standardised: Tensor) -> Tensor:
        selected = self.selected.to(standardised.device)
        weights = torch.where(selected < VGG_FEATURES, 1, self.options.hog_weight)
        return standardised[:, selected] * weights

    def classify(self, features: Features) -> Tensor:
        return self.cnn(self._select(self.standardiser(self.embedding(features))))

    def load_backbone(self, name: str) -> None:
        self.vgg.adopt(timm_networks.pretrained(name))

    def fit(self, train: LabelledFeatures, val: LabelledFeatures, report: Report) -> None:
        rows, labels = collect(train, self.embedding)
        rows = self.standardiser.fit(rows, WIDTHS)
        self.selected.copy_(self._ranked(rows, labels))
        table = self._select(rows), labels
        val_rows, val_labels = collect(val, self.embedding)
        report("fitting the classifier", 0, None)
        self.cnn.fit(
            smote_tomek(*table) if self.options.smote_tomek else table,
            (self._select(self.standardiser(val_rows)), val_labels),
            self.options.classifier_epochs,
        )

    def _ranked(self, rows: Tensor, labels: Tensor) -> Tensor:
        measure = entropy if self.options.ranking == "entropy" else information_gain
        scores, places = measure(rows, labels), self.options.hog_places
        if places is None:
            return scores.topk(SELECTED).indices
        vgg, hog = scores.split(WIDTHS)
        return torch.cat(
            [vgg.topk(SELECTED - places).indices, VGG_FEATURES + hog.topk(places).indices]
        )

    def layer_view(self, features: Features) -> View:
        blocks = {f"VGG19 block {number}": features[f"block {number}"] for number in range(1, 5)}
        return activation_view(blocks | {"VGG19 block 5": features["top"]})

    def own_views(self, features: Features) -> list[View]:
        given, filtered, region = (features[name] for name in ("input", "filtered", "region"))
        removed = (to_grey(given) - to_grey(filtered)).abs()[0, 0]
        steps, segmented = int(features["steps"][0]), to_grey(filtered) * region
        values = self.standardiser(self.embedding(features))[0]
        kept = torch.zeros_like(values, dtype=torch.bool).index_fill(0, self.selected, True)
        parts = zip(("VGG19", "HOG"), values.split(WIDTHS), kept.split(WIDTHS), strict=True)
        return [
            View(
                "diffusion",
                "The filtered image",
                "Anisotropic diffusion blurs along edges but not across them. It stops when what "
                "it has removed looks like pure noise, or starts to resemble the picture. Any "
                "structure that you can see in the third picture was weakened for the model.",
                [
                    Panel("Before", to_map(given[0])),
                    Panel("After", to_map(filtered[0]), note=f"{steps} step{'s' * (steps != 1)}"),
                    Panel(
                        "Removed",
                        to_map(removed),
                        "strength",
                        f"at most {255 * removed.max():.1f} of 255",
                    ),
                ],
                scale=("unchanged", "changed most"),
            ),
            View(
                "hog",
                "The two clusters, and their edge directions (HOG)",
                "k-means splits the pixels into darker and lighter, and the darker cluster is "
                "taken for the lesion. It is no outline: hair and dark corners join it, and pale "
                "parts do not. HOG then tallies which way its edges run, cell by cell.",
                [
                    Panel("The darker cluster, in white", to_map(region[0, 0])),
                    Panel("The region that HOG sees", to_map(segmented[0, 0])),
                    Panel(
                        "HOG",
                        hog_picture(segmented).repeat(2, axis=1) ** 0.5,
                        "strength",
                        "16 × 8 cells",
                    ),
                ],
                scale=("no edge", "strongest edge"),
            ),
            View(
                "kept-features",
                "The features that were kept",
                f"Training ranked all {sum(WIDTHS):,} features by {self.options.ranking} and kept "
                f"{SELECTED:,}, the same for every image. One cell is one feature, not a place on "
                "the skin.",
                [kept_panel(*part) for part in parts],
                scale=KEPT_SCALE,
            ),
        ]

    def departures(self) -> list[str]:
        options = self.options
        found = [
            "The diffusion is Perona and Malik's. In our reading it stops when the removed noise's "
            "excess kurtosis crosses zero, or its correlation with the image stops falling.",
            "The darker of the two clusters is the region of interest. HOG is scikit-image's, with "
            "central differences where the paper has Sobel's.",
            "VGG19 sees the whole filtered image, and its last map is averaged before the "
            "4,096-wide layer, which would otherwise be too big to ship.",
            "We read the classifier as a one-dimensional CNN, and keep the mean weights of its "
            "best epoch on val. SMOTE-Tomek balances the training features alone.",
        ]
        if options.colour:
            found.append("VGG19 sees colour; the paper works in grey, as HOG still does.")
        if options.side != 224:
            found.append(f"The input is {options.side} px; the paper uses 224 px.")
        if options.ranking != "entropy":
            found.append(
                "Features are ranked by how far their entropy falls once the class is known, "
                "because plain entropy favours noise."
            )
        if options.hog_places is not None:
            found.append(
                f"HOG has {options.hog_places} of the {SELECTED:,} places, at "
                f"{options.hog_weight:g} times the scale of VGG19's features."
            )
        return found

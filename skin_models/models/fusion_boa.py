"""Fusion + BOA: two networks' features in series, thinned by a butterfly search."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from skin_models.data.augmentation import UNCHANGED, Augmentation
from skin_models.models import timm_networks
from skin_models.models.backbones import Backbone, ShuffleNet, Xception
from skin_models.models.base import (
    About,
    Choice,
    Features,
    LabelledFeatures,
    Options,
    Report,
    SkinModel,
    collect,
)
from skin_models.models.butterflies import butterfly_search, held_out_cost
from skin_models.models.feature_tables import KEPT_SCALE, Standardiser, kept_panel
from skin_models.models.grad_cam import channel_weights
from skin_models.models.recipe import RANDOM, SHIPPED, Descent, Fit, Recipe, taught
from skin_models.models.ten_classifiers import NAMES, TenClassifiers
from skin_models.models.views import Curve, Panel, View, activation_view, to_map

WIDTHS = (Xception.width, ShuffleNet.width)
SEARCH = "butterflies and classifiers"


class FusionOptions(Options, frozen=True):
    side: int = 160
    skipped_blocks: float = 0.7
    butterflies: int = 10
    iterations: int = 100


_MODERATE = Augmentation(zoom=(0.85, 1.45), light=0.17, tint=0.04, sharpen=1, vignette=0.07)
_QUARTER_TURNS = UNCHANGED.model_copy(
    update={"rotation": 180, "right_angles": True, "mirror": True}
)
# Seven classes of 6,000 images, counted in passes over HAM10000's training split.
_PAPER_PASS = 5.25


def _distil(
    name: str, learning_rate: float, side_scales: tuple[float, ...], time_share: float
) -> Descent:
    """The first word of its name is the backbone that it trains."""
    return Descent(
        name=name,
        part=name.split()[0].lower(),
        epochs=100,
        time_share=time_share,
        batch=48,
        class_power=0.4,
        augmentation=_MODERATE,
        optimiser="shampoo",
        learning_rate=learning_rate,
        side_scales=side_scales,
        notes_from="reference",
        teacher_share=0.6,
        averaging=0.04,
    )


def _paper_stage(part: str) -> Descent:
    return Descent(
        name=part,
        part=part.lower(),
        epochs=3 * _PAPER_PASS,
        batch=16,
        class_power=0,
        augmentation=_QUARTER_TURNS,
        optimiser="rmsprop",
        learning_rate=1e-4,
        warm_up=0,
        cosine=False,
        weight_decay=0,
        averaging=0,
    )


def _convergence(best_costs: Tensor) -> Curve:
    return Curve(
        "The search's convergence",
        np.arange(len(best_costs), dtype=np.float32),
        to_map(best_costs),
        "iteration",
        "lowest cost so far",
        logarithmic=False,
    )


class FusionBoa(SkinModel):
    about = About(
        id="fusion-boa",
        title="Fusion + BOA",
        summary=(
            "A large network and a small one each describe the lesion with a list of features. A "
            "search modelled on foraging butterflies chose which of them the classifier hears."
        ),
        citation=(
            "Ahmad et al., “A novel framework of multiclass skin lesion recognition from "
            "dermoscopic images using deep learning and explainable AI”, Frontiers in Oncology 13, "
            "2023"
        ),
        claimed_accuracy=0.993,
        protocol=(
            "On HAM10000 with each class augmented to 6,000 images, by ten-fold "
            "cross-validation of a nearest neighbour. It does not mention lesion ids."
        ),
        preprocessing="RGB in [−1, 1] for Xception, and ImageNet's mean and spread for ShuffleNet",
    )
    options_type = FusionOptions
    branches = ("Xception backbone", "ShuffleNet backbone")
    grad_cam_layer = "fused"
    choices: ClassVar = {
        "butterflies": Choice("Butterflies", {str(n): n for n in (3, 5, 10, 20, 40)}),
        "iterations": Choice("Iterations of the search", {str(n): n for n in (10, 30, 100, 300)}),
    }
    recipes: ClassVar = {
        "quick": Recipe(
            starting_weights=SHIPPED,
            options={},
            minutes=1.5,
            stages=(
                Descent(name="Xception", part="xception", epochs=4, learning_rate=3e-4),
                Descent(name="ShuffleNet", part="shufflenet", epochs=10, learning_rate=1e-3),
                Fit(name=SEARCH, epochs=3, class_power=0, augmentation=_MODERATE, halved=True),
            ),
        ),
        "full": Recipe(
            starting_weights=RANDOM,
            options={"side": 136},  # small, but still a 5 × 5 map in both backbones
            stages=(
                _distil("ShuffleNet", 8e-3, (0.7, 0.7, 0.7, 0.94, 1), time_share=1.4),
                _distil("Xception", 3e-3, (0.49, 0.49, 0.72, 1), time_share=0.5),
                _distil("Xception again", 2.5e-3, (0.72, 0.72, 0.72, 1), time_share=1),
                Fit(
                    name=SEARCH,
                    epochs=1,
                    time_share=0.2,
                    class_power=0,
                    augmentation=_MODERATE,
                    halved=True,
                ),
            ),
        ),
        "gpu": Recipe(
            starting_weights=RANDOM,
            options={"skipped_blocks": 0.2},
            stages=(
                taught("ShuffleNet", 90, 8e-3, part="shufflenet"),
                taught("Xception", 90, 4e-3, part="xception"),
                Fit(
                    name=SEARCH,
                    epochs=1,
                    batch=128,
                    time_share=0.2,
                    class_power=0,
                    augmentation=_MODERATE,
                ),
            ),
        ),
        "paper": Recipe(
            starting_weights="legacy_xception.tf_in1k",
            options={"side": 256, "skipped_blocks": 0},
            stages=(
                _paper_stage("Xception"),
                _paper_stage("ShuffleNet"),
                Fit(name=SEARCH, epochs=_PAPER_PASS, class_power=0, augmentation=_QUARTER_TURNS),
            ),
        ),
    }
    options: FusionOptions
    kept: Tensor
    best_costs: Tensor

    def __init__(self, classes: Sequence[str], options: FusionOptions) -> None:
        super().__init__(classes, options)
        self.xception = Xception(classes, options.skipped_blocks)
        self.shufflenet = ShuffleNet(classes)
        self.standardiser = Standardiser(sum(WIDTHS))
        self.register_buffer("kept", torch.ones(sum(WIDTHS), dtype=torch.bool))
        self.register_buffer("best_costs", torch.ones(options.iterations + 1))
        self.classifiers = TenClassifiers(sum(WIDTHS), len(classes))

    def _backbones(self) -> dict[str, Backbone]:
        return {"Xception": self.xception, "ShuffleNet": self.shufflenet}

    def preprocess(self, images: Tensor) -> Tensor:
        return images

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        """Each backbone's maps, and their last ones in series: `fused` (N, 2592, G, G).

        A backbone that is left out gives every image the training set's mean features.
        """
        features: Features = {}
        tops, means = [], self.standardiser.mean.split(WIDTHS)
        for (name, backbone), branch, mean in zip(
            self._backbones().items(), self.branches, means, strict=True
        ):
            if without == branch:
                tops.append(mean[:, None, None])
            else:
                maps = backbone.features(inputs)
                features |= {f"{name}, {depth}": values for depth, values in maps.items()}
                tops.append(maps["top"])
        grid = max(top.shape[-1] for top in tops)
        fused = torch.cat([top.expand(len(inputs), -1, grid, grid) for top in tops], 1)
        return features | {"fused": fused}

    def embedding(self, features: Features) -> Tensor:
        return features["fused"].mean((2, 3))

    def classify(self, features: Features) -> Tensor:
        return self.classifiers(self.standardiser(self.embedding(features)))

    def load_backbone(self, name: str) -> None:
        self.xception.body.load_state_dict(timm_networks.pretrained(name).state_dict())

    def fit(self, train: LabelledFeatures, val: LabelledFeatures, report: Report) -> None:
        rows, labels = collect(train, self.embedding)
        table = self.standardiser.fit(rows, WIDTHS), labels
        val_rows, val_labels = collect(val, self.embedding)
        held_out = self.standardiser(val_rows), val_labels
        cost, options = held_out_cost(table, held_out), self.options
        for search in butterfly_search(cost, sum(WIDTHS), options.butterflies, options.iterations):
            reading = (
                "Each butterfly tries a subset of the features, and drifts towards the best one so "
                f"far, which keeps {search.kept.sum():,} of {sum(WIDTHS):,}."
            )
            view = View("butterflies", "The search", reading, curve=_convergence(search.best_costs))
            report("the butterflies' search", len(search.best_costs) / len(self.best_costs), view)
        self.kept.copy_(search.kept)
        self.best_costs.copy_(search.best_costs)
        report("fitting ten classifiers", 0, None)
        self.classifiers.fit(table, held_out, search.kept)

    def layer_view(self, features: Features) -> View:
        return activation_view({name: maps for name, maps in features.items() if name != "fused"})

    def own_views(self, features: Features) -> list[View]:
        return [self._grad_cam_view(features), self._search_view(features), self._classifier_view()]

    def _grad_cam_view(self, features: Features) -> View:
        top = self.head(features)[0].argmax()
        evidence = channel_weights(self, features)[top][:, None, None] * features["fused"][0]
        maps = dict(zip(self._backbones(), evidence.split(WIDTHS), strict=True))
        return View(
            "backbone-grad-cams",
            "Where each network looked",
            "The top answer's Grad-CAM is the sum of one map from each network. Each is scaled to "
            "its own peak here. Where they differ, the two networks drew on different areas.",
            [
                Panel(name, to_map(channels.sum(0).relu()), "evidence")
                for name, channels in (maps | {"Both": evidence}).items()
            ],
            scale=("no support", "most support"),
        )

    def _search_view(self, features: Features) -> View:
        values = self.standardiser(self.embedding(features))[0]
        parts = zip(self._backbones(), values.split(WIDTHS), self.kept.split(WIDTHS), strict=True)
        return View(
            "butterflies",
            "The features that the butterflies kept",
            f"During training, {self.options.butterflies} “butterflies” each tried a subset of the "
            f"{sum(WIDTHS):,} features, and drifted towards the one with the lowest cost: its "
            f"error on val, plus a small charge per feature. They kept {self.kept.sum():,}, the "
            "same for every image. One cell is one feature, not a place on the skin.",
            [kept_panel(*part) for part in parts],
            scale=KEPT_SCALE,
            curve=_convergence(self.best_costs),
        )

    def _classifier_view(self) -> View:
        chosen = self.classifiers.chosen
        names = [f"{name} (gives the answer)" if name == NAMES[chosen] else name for name in NAMES]
        return View(
            "classifiers",
            "The paper's ten classifiers",
            "Balanced accuracy on val with the kept features; val also steered the search, so "
            "these flatter a little. The best neural network answers, because Grad-CAM needs its "
            "gradients.",
            bars=dict(zip(names, self.classifiers.val_scores.tolist(), strict=True)),
        )

    def departures(self) -> list[str]:
        found = [
            "timm has no ImageNet weights for ShuffleNet v1, so it never starts from them.",
            "The paper gives no cost for the search. Ours is a ridge classifier's balanced error "
            "on val plus 0.05 times the share of features kept (a quarter at least), so val scores "
            "flatter a little.",
            "The search's constants are Arora and Singh's, and each feature draws its own random "
            f"step. It kept {self.kept.sum():,} features; the paper keeps 943.",
            f"The {NAMES[self.classifiers.chosen].lower()} answers, as the best on val of the "
            "classifiers with gradients. The paper's best is the nearest neighbour.",
            "The classifiers are scikit-learn's, on standardised features and with an L2 penalty "
            "for the networks. They are compared on val, not by cross-validation over images.",
        ]
        if self.options.side != 256:
            found.append(f"The input is {self.options.side} px; the paper's images are 256 px.")
        if self.options.skipped_blocks:
            found.append(
                f"In training, each of Xception's middle blocks sits out "
                f"{self.options.skipped_blocks:.0%} of the steps. All of them take part in answers."
            )
        return found

"""Every experiment. The first variation of each group is the one that the rest are held against."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from skin_models.data.augmentation import UNCHANGED, Augmentation
from skin_models.errors import SkinModelsError
from skin_models.experiments import protocols
from skin_models.experiments.baselines import NaiveWaveletCnn, PlainCnn, Thumbnail
from skin_models.experiments.protocols import Protocol, augmented, oversampled
from skin_models.experiments.variations import Experiment, Selection, Table, Variation
from skin_models.models.butterflies import butterfly_search, held_out_cost
from skin_models.models.dual_auto_elm import DualAutoElm
from skin_models.models.dvfnet import DvfNet
from skin_models.models.fusion_boa import WIDTHS, FusionBoa, FusionOptions
from skin_models.models.lstm_cnn import LstmCnn
from skin_models.models.recipe import RANDOM, SHIPPED, Descent, Fit, Recipe
from skin_models.models.ten_classifiers import NAMES, estimators
from skin_models.models.wave_efficientnet import LAYERS_BEFORE_LEVEL_2 as B0_EARLY_LAYERS
from skin_models.models.wave_efficientnet import NOISY_STUDENT, WaveEfficientNet

SCOREBOARD = "scoreboard"
_SHORT_RUN = Augmentation(zoom=(1, 1.3), light=0.1, tint=0.02, sharpen=0.8, vignette=0)


def _short(start: str, rate: float, options: dict[str, Any], **more: Any) -> Recipe:
    stage = Descent(name="train", epochs=1, learning_rate=rate, augmentation=_SHORT_RUN, **more)
    return Recipe(starting_weights=start, options=options, stages=(stage,))


def _one_of_ten(name: str, seed: int, **changes: Any) -> Any:
    return estimators(seed)[name].set_params(**changes)


def _leaky(base: Variation, group: str, honest: Protocol, leaky: Protocol) -> list[Variation]:
    named = {
        "Split by lesion": honest,
        "Split by image": leaky,
        "Augment, then split": leaky._replace(first=augmented),
        "Oversample, then split": leaky._replace(first=oversampled),
    }
    return [replace(base, name=name, group=group, protocol=how) for name, how in named.items()]


_DUAL = Variation("", DualAutoElm, DualAutoElm.recipes["paper"]).but(
    "Both encoders, SeLU, ELM", {"epochs": 1, "batch": 64}
)


def _leakage() -> list[Variation]:
    plain = _DUAL.but("", {"augmentation": UNCHANGED})
    widths = {
        "DualAutoELM with 4,096 units": plain.but("", units=4096, ridges=(1e-6, 1e-4, 1e-2)),
        "DualAutoELM with the paper's 64 units": plain,
    }
    how = Protocol(protocols.by_lesion), Protocol(protocols.by_image)
    return [one for group, base in widths.items() for one in _leaky(base, group, *how)]


def _dual_auto_elm() -> list[Variation]:
    sizes: dict[str, Any] = {"hidden_layer_sizes": (64, 128), "alpha": 1e-2, "max_iter": 20}
    mlp = partial(_one_of_ten, "Bilayered neural network", **sizes)
    plain = _DUAL.but("No augmentation", {"augmentation": UNCHANGED})

    def with_mlp(base: Variation, name: str) -> Variation:
        autoencoders = base.recipe.model_copy(update={"stages": base.recipe.stages[:1]})
        return replace(base, name=name, recipe=autoencoders, classifier=mlp)

    return [
        _DUAL,
        _DUAL.but("Spatial encoder alone", read=("spatial",)),
        _DUAL.but("FFT encoder alone", read=("fft",)),
        _DUAL.but("ReLU for SeLU", activation="relu"),
        plain,
        with_mlp(_DUAL, "MLP for the ELM"),
        with_mlp(plain, "MLP, no augmentation"),
    ]


_FUSION = Variation(
    "",
    FusionBoa,
    Recipe(starting_weights=SHIPPED, options={}, stages=()),
    protocol=Protocol(protocols.folds_by_lesion),
    balance=False,
)


def _butterflies(train: Table, val: Table) -> Tensor:
    options = FusionOptions()
    cost = held_out_cost(train, val)
    *_, search = butterfly_search(cost, sum(WIDTHS), options.butterflies, options.iterations)
    return search.kept


def _fusion_boa() -> list[Variation]:
    sizes: list[int] = []

    def selected(train: Table, val: Table) -> Tensor:
        kept = _butterflies(train, val)
        sizes[:] = [int(kept.sum())]
        return kept

    def at_random(*_: Table) -> Tensor:
        return torch.randperm(sum(WIDTHS)) < (sizes[0] if sizes else sum(WIDTHS) // 2)

    xception = torch.arange(sum(WIDTHS)) < WIDTHS[0]
    selections: dict[str, Selection | None] = {
        "Selected by BOA": selected,
        "A random subset of that size": at_random,
        "Fused": None,
        "Xception": lambda *_: xception,
        "ShuffleNet": lambda *_: ~xception,
    }
    return [
        replace(_FUSION, name=name, group=one, classifier=partial(_one_of_ten, one), selection=how)
        for one in NAMES
        for name, how in selections.items()
    ]


def _lstm_cnn() -> list[Variation]:
    whole = Variation("LSTM-CNN", LstmCnn, _short(RANDOM, 3e-3, {}, class_power=0.3))
    pixels = Variation(
        "", Thumbnail, Recipe(starting_weights=RANDOM, options={"side": 12}, stages=())
    )
    classical = {
        "Decision tree": partial(_one_of_ten, "Fine tree"),
        "SVM": partial(_one_of_ten, "Cubic SVM", kernel="rbf"),
        "Random forest": partial(_one_of_ten, "Bagged trees", n_estimators=50, min_samples_leaf=20),
        "KNN": partial(_one_of_ten, "Nearest neighbour", n_neighbors=25),
        "MLP": partial(_one_of_ten, "Wide neural network", alpha=0.3, max_iter=20),
    }
    return [
        whole,
        whole.but("The same CNN without the LSTM", lstm=False),
        *(replace(pixels, name=name, classifier=make) for name, make in classical.items()),
    ]


def _dvfnet() -> list[Variation]:
    fit = Fit(name="classifier", epochs=1, in_turn=True, augmentation=UNCHANGED, halved=True)
    options = {"side": 80, "classifier_epochs": 3}
    whole = Variation(
        "DVFNet", DvfNet, Recipe(starting_weights="vgg16.tv_in1k", options=options, stages=(fit,))
    )
    networks = {
        "VGG16": "vgg16.tv_in1k",
        "ResNet-50": "resnet50.a1_in1k",
        "Inception-V3": "inception_v3.tv_in1k",
    }
    frozen = partial(_short, rate=5e-3, frozen_layers=10**6, class_power=0.2)
    return [
        whole,
        whole.but("Without diffusion", diffusion=False),
        whole.but("Without HOG", hog_places=0),
        whole.but("Without SMOTE-Tomek", smote_tomek=False),
        whole.but("In grey, as in the paper", colour=False),
        *(
            Variation(name, PlainCnn, frozen(start, options={"side": 80, "network": start}))
            for name, start in networks.items()
        ),
    ]


def _wave_efficientnet() -> list[Variation]:
    options = {"side": 112, "levels": ()}
    recipe = _short(NOISY_STUDENT, 1.5e-3, options, frozen_layers=B0_EARLY_LAYERS)
    plain = Variation("Plain B0", WaveEfficientNet, recipe)
    return [
        plain,
        Variation("Naive wavelet CNN", NaiveWaveletCnn, _short(RANDOM, 3e-3, {"side": 112})),
        *(plain.but(f"Level {level}, weighted add", levels=(level,)) for level in (1, 2, 3, 4)),
        plain.but("All levels, weighted add", levels=(1, 2, 3, 4)),
        plain.but("Level 2, add", levels=(2,), fusion="add"),
        plain.but("Level 2, attention", levels=(2,), fusion="attention"),
        plain.but("Level 2, concatenation", levels=(2,), fusion="concatenate"),
    ]


_HELD_OUT_FEATURES = (
    "The shipped backbones describe only images that they did not train on. Five folds are each "
    "tested once, with three training the classifier"
)
EXPERIMENTS = {
    SCOREBOARD: Experiment(
        "Scoreboard",
        "How do the shipped models do on lesions that they have never seen?",
        "Each shipped model answers for every test image. The time is for one image, from pixels "
        "to probabilities.",
        budget=0,
    ),
    "leakage": Experiment(
        "One model, four ways to test it",
        "How much does the score rise when test lesions also reach training?",
        "The paper's DualAutoELM at 28 px is trained afresh for each row, and only the way of "
        "dividing the images differs. Augmenting adds three slightly turned copies of each image. "
        "Oversampling repeats images until every class is as large as the largest.",
        budget=32_000,
        variations=_leakage(),
        shown=("lesion_seen",),
    ),
    "leakage-fusion": Experiment(
        "The same four ways, for a nearest neighbour",
        "Fusion + BOA's best result comes from 1-NN. What does a leak do to that classifier?",
        f"{_HELD_OUT_FEATURES}, which reads the fused features.",
        budget=0,
        variations=_leaky(
            replace(_FUSION, classifier=partial(_one_of_ten, "Nearest neighbour")),
            "Fusion's 1-NN",
            Protocol(protocols.folds_by_lesion),
            Protocol(protocols.folds_by_image),
        ),
        shown=("lesion_seen",),
    ),
    "dual-auto-elm": Experiment(
        "DualAutoELM's parts",
        "Do the second encoder, SeLU, the ELM and augmentation each help?",
        "The paper's architecture, at 28 px with 64 units. The MLP has 64 and 128 units, and reads "
        "unaugmented images.",
        budget=32_000,
        variations=_dual_auto_elm(),
    ),
    "fusion-boa": Experiment(
        "Fusion + BOA's features and classifiers",
        "Does fusing help, and do the butterflies beat chance?",
        f"{_HELD_OUT_FEATURES} and one steering the butterflies. No lesion is in two folds. "
        "Classes keep their natural sizes. The time is that of fitting all five.",
        budget=0,
        variations=_fusion_boa(),
        shown=("features", "seconds"),
    ),
    "lstm-cnn": Experiment(
        "LSTM-CNN against its rivals",
        "Does the LSTM help, and how far behind are the classic classifiers?",
        "Both networks start from random weights. The classic classifiers are untuned, and read "
        "the pixels of a 12 × 12 thumbnail, drawn equally from each class.",
        budget=24_000,
        variations=_lstm_cnn(),
        shown=("g_measure",),
    ),
    "dvfnet": Experiment(
        "DVFNet's parts and its baselines",
        "Do diffusion, HOG, SMOTE-Tomek and colour each help?",
        "Every network sees 80 px and keeps its ImageNet weights; only what reads its features is "
        "trained. The paper's AlexNet is missing, because timm has no weights for it.",
        budget=3000,
        variations=_dvfnet(),
        anova=True,
    ),
    "wave-efficientnet": Experiment(
        "Wave-EfficientNet's levels and fusions",
        "Do wavelets help EfficientNet, and where should they join it?",
        "Every network sees 112 px. B0 starts from the noisy-student weights, with its first two "
        "stages frozen; the naive CNN starts from random weights. Runs this short vary with their "
        "seed, so check any gain with another.",
        budget=12_000,
        variations=_wave_efficientnet(),
    ),
}


def experiment_named(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise SkinModelsError(
            f"There is no experiment “{name}”: choose from {', '.join(EXPERIMENTS)}."
        )
    return EXPERIMENTS[name]

"""The card that travels with every weight file: what it is, how it was made, how well it does."""

from typing import Any, Self

from pydantic import BaseModel, model_validator

from skin_models.models.recipe import Recipe

FORMAT_VERSION = 4  # Earlier ones lacked only fields that have defaults, and 1 lacked int8 weights.


class ClassScores(BaseModel):
    """One class against the rest. A figure is None where there is nothing to divide by."""

    images: int
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    f1: float | None
    auc: float | None


class Calibration(BaseModel):
    """Thresholds, fitted on val, for probabilities that assume equally common classes."""

    differential: dict[str, float]  # the least probability at which each class is listed
    malignancy: float | None  # None unless every class is known to be malignant or benign


class DifferentialScores(BaseModel):
    coverage: dict[str, float]  # the share of each class's images whose differential holds it
    mean_size: float


class MalignancyScores(BaseModel):
    missed: dict[str, int]  # each malignant class's images that fell below the threshold
    false_alarms: float | None  # the share of benign images that reached it


class Scores(BaseModel):
    images: int
    balanced_accuracy: float
    balanced_accuracy_interval: tuple[float, float]  # 95%, from resampling lesions
    accuracy: float
    classes: dict[str, ClassScores]
    confusion: list[list[int]]  # a row for each reference diagnosis, a column for each answer
    calibration_error: float | None = None  # with every class counting equally
    calibration_error_interval: tuple[float, float] | None = None
    differential: DifferentialScores | None = None
    malignancy: MalignancyScores | None = None


class MelanomaScore(BaseModel):
    """Melanoma against all other diagnoses, on one dataset."""

    name: str
    images: int
    melanomas: int
    auc: float
    interval: tuple[float, float]  # 95%, from resampling lesions


class TrainingData(BaseModel):
    name: str
    fingerprint: str
    images: dict[str, int]  # in each split
    split_by_lesion: bool
    credit: str
    seen_before: int = 0  # val and test images that the weights it builds on had trained on


class Training(BaseModel):
    recipe_name: str
    recipe: Recipe
    seed: int
    starting_weights: str
    devices: list[str]
    precision: str
    minutes: float
    budget_minutes: float | None
    epochs: dict[str, float]  # that each stage really ran


class Card(BaseModel):
    format_version: int = FORMAT_VERSION
    model: str
    classes: tuple[str, ...]
    options: dict[str, Any]
    preprocessing: str
    data: TrainingData
    training: Training
    scores: dict[str, Scores]  # on val, and on test and "val+test" if there is a test split
    calibration: Calibration | None = None  # None if val was too small
    gated: bool = True  # False if the gate takes its own val images for something else
    outside: list[MelanomaScore] = []  # on datasets from other clinics
    val_without_branch: dict[str, float]  # balanced accuracy with each branch removed
    int8_agreement: float | None = None  # share of val whose top answer the rounding kept
    departures: list[str]
    licence: str
    sha256: str

    @model_validator(mode="after")
    def _scores_cover_the_classes(self) -> Self:
        listed = {tuple(scores.classes) for scores in self.scores.values()}
        if "val" not in self.scores or listed != {self.classes}:
            raise ValueError("the scores are not those of the card's classes")
        if self.calibration and tuple(self.calibration.differential) != self.classes:
            raise ValueError("the calibration is not that of the card's classes")
        return self


class HelperCard(BaseModel):
    """The card of the gate or of the outline network."""

    format_version: int = FORMAT_VERSION
    model: str
    data: TrainingData
    starting_weights: str
    seed: int
    devices: list[str]
    minutes: float
    scores: dict[str, dict[str, float]]  # figures by name, for each group of held-out images
    licence: str
    sha256: str

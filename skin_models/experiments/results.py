"""What an experiment measured: the JSON file that the Evidence tab and the docs are drawn from."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from skin_models.experiments.catalogue import EXPERIMENTS
from skin_models.files import shipped_folder
from skin_models.training.curves import Line


class Figure(NamedTuple):
    """A value and its 95% interval, from resampling lesions."""

    value: float
    low: float
    high: float

    @property
    def holds_zero(self) -> bool:
        return self.low <= 0 <= self.high


class Subgroup(BaseModel):
    name: str
    images: int
    accuracy: Figure
    melanomas: int
    melanomas_missed: int


class Portrait(BaseModel):
    """A closer look at a shipped model."""

    model: str
    sha256: str
    classes: tuple[str, ...]
    melanoma_auc: Figure | None
    calibration_error: Figure
    megabytes: float
    milliseconds: float  # from pixels to probabilities, one image at a time
    confusion: list[list[int]]
    roc: dict[str, Line]
    reliability: Line
    tsne: dict[str, Line]  # each class's points
    subgroups: dict[str, list[Subgroup]]


class Row(BaseModel):
    group: str
    name: str
    images: int  # that were scored
    accuracy: Figure
    balanced_accuracy: Figure
    melanoma_sensitivity: Figure | None
    g_measure: Figure
    difference: Figure | None = None  # in balanced accuracy, from the first row of its group
    lesion_seen: float = 0  # the share of scored images whose lesion was in training
    seconds: float  # of training
    features: int | None = None
    portrait: Portrait | None = None


class Anova(BaseModel):
    parts: int
    f: float
    p: float


class Pair(BaseModel):
    """Two photographs of one lesion, from both sides of a split by image."""

    label: str
    train: str
    test: str


class Result(BaseModel):
    format_version: int = 1
    experiment: str
    command: str
    dataset: str
    classes: tuple[str, ...]
    images: int
    seed: int
    budget: int  # training images drawn in each run
    device: str
    minutes: float
    rows: list[Row]
    anova: Anova | None = None
    pairs: list[Pair] = []

    def groups(self) -> dict[str, list[Row]]:
        names = dict.fromkeys(row.group for row in self.rows)
        return {name: [row for row in self.rows if row.group == name] for name in names}


@cache
def shipped_results() -> dict[str, Result]:
    """By the name of each file in assets/results, in the catalogue's order."""
    files = (shipped_folder("assets") / "results").glob("*.json")
    found = [(path.stem, Result.model_validate_json(path.read_bytes())) for path in files]
    return dict(sorted(found, key=lambda one: (list(EXPERIMENTS).index(one[1].experiment), one[0])))


def holds_a_result(path: Path) -> bool:
    try:
        Result.model_validate_json(path.read_bytes())
    except ValueError:
        return False
    return True

"""What a finished run keeps besides its card: its curves, and the images that it got most wrong."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from skin_models.training.curves import Line, roc_curves
from skin_models.training.evaluation import Evaluation
from skin_models.training.state import Check

WORST = 6


class Mistake(BaseModel):
    path: Path
    label: str


class Review(BaseModel):
    format_version: int = 1
    checks: list[Check]
    roc: dict[str, Line]
    mistakes: list[Mistake] = []


def review_of(evaluation: Evaluation, checks: list[Check]) -> Review:
    """Of test if there is one, like the figures on a card."""
    test = evaluation.only("test")
    part = test if test.cases else evaluation
    of_the_truth = part.probabilities[np.arange(len(part.cases)), part.labels]
    wrong = [n for n in of_the_truth.argsort() if part.probabilities[n].argmax() != part.labels[n]]
    return Review(
        checks=checks,
        roc=roc_curves(part.labels, part.probabilities, part.classes),
        mistakes=[
            Mistake(path=part.cases[n].path, label=part.cases[n].label) for n in wrong[:WORST]
        ],
    )

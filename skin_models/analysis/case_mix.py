"""How common each diagnosis is taken to be before the image is seen."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from skin_models.data.diagnoses import full_name, matched
from skin_models.errors import SkinModelsError

CaseMix = str | Mapping[str, float]  # a name, "MEL=5,NV=80,…", or the same as a mapping
EQUAL, HAM10000 = "equal", "ham10000"
HAM10000_IMAGES: dict[str, float] = {
    "MEL": 1113,
    "NV": 6705,
    "BCC": 514,
    "AKIEC": 327,
    "BKL": 1099,
    "DF": 115,
    "VASC": 142,
}


def prevalences(mix: CaseMix, classes: Sequence[str]) -> NDArray[np.float64]:
    """A share for each class, from counts or percentages on any scale."""
    if mix == EQUAL:
        return np.full(len(classes), 1 / len(classes))
    if mix == HAM10000:
        pairs = [pair for pair in HAM10000_IMAGES.items() if pair[0] in classes]
    else:
        pairs = _parsed(mix) if isinstance(mix, str) else list(mix.items())
    class_of = matched(dict(pairs), classes)
    amounts: dict[str, float] = {}
    for label, amount in pairs:
        if label not in class_of or class_of[label] in amounts:
            raise SkinModelsError(
                f"The case mix cannot name “{label}”: name each of {', '.join(classes)} once."
            )
        amounts[class_of[label]] = amount
    for label in classes:
        # Zero would rule a diagnosis out, whatever the image shows.
        if not 0 < amounts.get(label, 0) < math.inf:
            raise SkinModelsError(f"The case mix needs a number above 0 for {full_name(label)}.")
    shares = np.array([amounts[label] for label in classes]) / max(amounts.values())
    return shares / shares.sum()


def _parsed(text: str) -> list[tuple[str, float]]:
    try:
        pairs = (part.rsplit("=", 1) for part in text.split(","))
        return [(label, float(amount)) for label, amount in pairs]
    except ValueError:
        raise SkinModelsError(
            f"“{text}” is no case mix: give {EQUAL}, {HAM10000}, or a number for each class, as "
            "in MEL=5,NV=80,…"
        ) from None

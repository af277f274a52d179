"""The ISIC Archive's diagnosis columns, which run from the general to the particular."""

from collections.abc import Mapping

LEVELS = tuple(f"diagnosis{level}" for level in (1, 2, 3))
# Terms from any level that fall wholly within one of HAM10000's classes.
_CLASSES = {
    "malignant melanocytic proliferations (melanoma)": "MEL",
    "nevus": "NV",
    "basal cell carcinoma": "BCC",
    "solar or actinic keratosis": "AKIEC",
    "squamous cell carcinoma in situ": "AKIEC",
    "seborrheic keratosis": "BKL",
    "solar lentigo": "BKL",
    "lichen planus like keratosis": "BKL",
    "pigmented benign keratosis": "BKL",
    "dermatofibroma": "DF",
    "benign soft tissue proliferations - vascular": "VASC",
}
# Diagnoses so general that the lesion may or may not be a melanoma.
MAY_BE_MELANOMA = ("malignant", "indeterminate")


def diagnosis(row: Mapping[str, str]) -> str:
    """A HAM10000 code where one fits, or else the most particular term that the row has."""
    terms = [row[level] for level in LEVELS if row.get(level)]
    codes = [_CLASSES[term.casefold()] for term in terms if term.casefold() in _CLASSES]
    return (codes or terms or [""])[-1]

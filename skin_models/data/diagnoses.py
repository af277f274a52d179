"""The seven HAM10000 diagnoses: their codes, full names, other spellings and groups."""

import unicodedata
from collections.abc import Iterable, Sequence

FULL_NAMES = {
    "MEL": "Melanoma",
    "NV": "Melanocytic nevus",
    "BCC": "Basal cell carcinoma",
    "AKIEC": "Actinic keratosis / Bowen's disease",
    "BKL": "Benign keratosis",
    "DF": "Dermatofibroma",
    "VASC": "Vascular lesion",
}
_SPELLINGS = {
    "NV": ("nevus", "nevi", "naevus", "naevi", "melanocytic nevi", "melanocytic naevus"),
    "AKIEC": ("actinic keratosis", "actinic keratoses"),
    "BKL": ("benign keratoses", "benign keratosis-like lesion", "benign keratosis-like lesions"),
    "VASC": ("vascular lesions",),
}
_CODES = (
    {code.casefold(): code for code in FULL_NAMES}
    | {name.casefold(): code for code, name in FULL_NAMES.items()}
    | {name: code for code, names in _SPELLINGS.items() for name in names}
)
_OTHER_NAMES = {"AK": "Actinic keratosis", "SCC": "Squamous cell carcinoma"}  # ISIC 2019's
_MALIGNANT = {"mel", "bcc", "akiec", "ak", "scc", "malignant"}  # premalignant ones too
_BENIGN = {"nv", "bkl", "df", "vasc", "benign"}


def malignant_among(classes: Sequence[str]) -> list[str]:
    """Empty if any class is a stranger, since a cancer must not be counted as benign."""
    if any(name.casefold() not in _MALIGNANT | _BENIGN for name in classes):
        return []
    return [name for name in classes if name.casefold() in _MALIGNANT]


def is_diagnosis(name: str) -> bool:
    return class_names([name])[name].casefold() in _MALIGNANT | _BENIGN


def full_name(code: str) -> str:
    return FULL_NAMES.get(code) or _OTHER_NAMES.get(code, code)


def class_names(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to its class: a HAM10000 code, or else the first spelling met."""
    known = dict(_CODES)
    return {
        label: known.setdefault(_spelling(label), unicodedata.normalize("NFC", label.strip()))
        for label in labels
    }


def _spelling(label: str) -> str:
    words = unicodedata.normalize("NFKC", label).replace("_", " ").split()
    return " ".join(words).rstrip(".").casefold()


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """HAM10000's codes in their usual order, then any others alphabetically."""
    present = set(classes)
    return (*(code for code in FULL_NAMES if code in present), *sorted(present - set(FULL_NAMES)))

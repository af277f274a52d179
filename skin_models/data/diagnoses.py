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
_CODES = (
    {code.casefold(): code for code in FULL_NAMES}
    | {name.casefold(): code for code, name in FULL_NAMES.items()}
    | {"nevus": "NV", "naevus": "NV", "melanocytic nevi": "NV", "vascular lesions": "VASC"}
)
# These rename no class: a dataset's labels are in its fingerprint, by which a stored run resumes.
_SYNONYMS = (
    dict.fromkeys(("nevi", "naevi", "melanocytic naevus"), "NV")
    | dict.fromkeys(("actinic keratosis", "actinic keratoses"), "AKIEC")
    | dict.fromkeys(("benign keratoses", "benign keratosis-like lesions"), "BKL")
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


def matched(labels: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """Each label that means one of a model's classes, and that class."""
    class_of = class_names([*classes, *labels])
    return {
        label: meant
        for label, name in class_of.items()
        if (meant := name if name in classes else _SYNONYMS.get(_spelling(label), "")) in classes
    }


def _spelling(label: str) -> str:
    words = unicodedata.normalize("NFKC", label).replace("_", " ").split()
    return " ".join(words).rstrip(".").casefold()


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """HAM10000's codes in their usual order, then any others alphabetically."""
    present = set(classes)
    return (*(code for code in FULL_NAMES if code in present), *sorted(present - set(FULL_NAMES)))

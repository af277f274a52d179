"""A library case in words."""

from skin_models.data import ham10000
from skin_models.data.diagnoses import full_name
from skin_models.data.splits import Case

_CONFIRMATIONS = {
    "histo": "histology",
    "histopathology": "histology",
    "follow_up": "follow-up",
    "serial imaging showing no change": "follow-up",
    "consensus": "expert consensus",
    "single image expert consensus": "expert consensus",
    "confocal": "confocal microscopy",
}


def patient(case: Case) -> str:
    facts = case.facts
    age = "" if facts.years is None else f"aged about {facts.years}"
    said = ", ".join(filter(None, (facts.sex.lower(), age, facts.site)))
    return said[:1].upper() + said[1:] if said else "Age and site are not recorded"


def confirmation(case: Case) -> str:
    how = case.facts.confirmed_by
    return f"established by {_CONFIRMATIONS.get(how, how)}" if how else "its basis is not recorded"


def reference(case: Case) -> str:
    return f"Reference diagnosis: {full_name(case.label)} ({confirmation(case)})."


def credit(case: Case) -> str:
    """Empty for a dataset that names no source. It never names the file."""
    if case.facts.credit:
        return ", ".join(filter(None, (f"Image: {case.facts.credit}", case.facts.licence)))
    return f"Image: {ham10000.CREDIT}, CC BY-NC 4.0" if ham10000.shipped_split(case.path) else ""

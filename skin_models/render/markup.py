"""Results as HTML, with every picture inline. The templates escape all text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from skin_models.data import survey
from skin_models.data.diagnoses import FULL_NAMES, full_name
from skin_models.models.registry import ON_OFFER
from skin_models.models.views import View
from skin_models.render import card_wording, case_wording, charts, evidence, pictures, wording


def _gradient(view: View) -> str:
    colours = pictures.palette(pictures.colour_map_name(view))[::23]
    return ",".join(f"#{colour.tobytes().hex()}" for colour in colours)


_templates = Environment(
    loader=PackageLoader("skin_models.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "pictures": pictures,
    "wording": wording,
    "card_wording": card_wording,
    "case_wording": case_wording,
    "charts": charts,
    "evidence": evidence,
    "survey": survey,
    "gradient": _gradient,
    "abouts": {model: kind.about for model, kind in ON_OFFER.items()},
}
_templates.filters |= {
    "full_name": full_name,
    "credit": case_wording.credit,
    "seven": lambda classes: set(classes) == set(FULL_NAMES),
    "twice": lambda values: [(value, value) for value in values],
    "percent": wording.percent,
    "duration": wording.duration,
    "number": "{:,}".format,
}


def markup(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)

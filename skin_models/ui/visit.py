"""One visitor's image and choices, and the parts of the Analyse tab that follow from them."""

import time
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from skin_models.analysis.case_mix import EQUAL, CaseMix
from skin_models.analysis.measurements import measurement_view
from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.analysis.transforms import spectrum_views, wavelet_view
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import ImageError, NotDermoscopyError, SkinModelsError, WeightsError
from skin_models.imaging.reading import Pixels, check_file_size
from skin_models.models.registry import MODELS, ON_OFFER
from skin_models.models.weights import read_card, shared_trained
from skin_models.render.markup import markup
from skin_models.ui.uploads import take_upload

DEFAULT_LEVEL = 2


class Upload(BaseModel, frozen=True):
    """What the drop zone reports. It has no location if the file did not reach the server."""

    name: str
    size: int
    location: str | None = None
    turn: int = 0
    # What the buttons ask for travels with the upload, so that it cannot apply to the next one.
    force: bool = False
    deletion: str = ""  # a class
    clicks: int = 0

    def pixels(self) -> Pixels:
        check_file_size(self.size, self.name)
        if self.location is None:
            raise ImageError(f"{self.name} could not be uploaded: try again.")
        return take_upload(self.location, self.name)


NO_UPLOAD = Upload(name="", size=0, turn=-1)


@dataclass(frozen=True)
class Choices:
    upload: Upload = NO_UPLOAD
    model: str = DEFAULT_MODEL
    case_mix: CaseMix = EQUAL
    wavelet: tuple[str, int] = ("haar", DEFAULT_LEVEL)
    width_mm: float | None = None


@dataclass(frozen=True, eq=False)  # Gradio tells by the hash that a state has changed.
class Shown:
    """What a visitor's page shows, so that only the parts that changed are made again."""

    choices: Choices = Choices()
    specimen: Specimen | None = field(default=None, repr=False)
    problem: str = ""


def refresh(choices: Choices, shown: Shown) -> tuple[Shown, dict[str, str]]:
    """The new state, and the HTML of each part of the page that must change."""
    before, upload = shown.choices, choices.upload
    parts: dict[str, str] = {}
    new_image = (upload.turn, upload.location) != (before.upload.turn, before.upload.location)
    if new_image:
        choices = replace(choices, width_mm=None)  # The last image's scale would be wrong.
        try:
            shown = Shown(choices, Specimen(upload.pixels()))
        except ImageError as error:
            shown = Shown(choices, problem=str(error))
    shown = replace(shown, choices=choices)
    image = shown.specimen.image if shown.specimen else None
    if new_image:
        parts |= _image_parts(image)
    if new_image or choices.wavelet != before.wavelet:
        views = [] if image is None else [wavelet_view(image, *choices.wavelet)]
        parts["wavelets"] = markup("views", views=views, image=image)
    asked = upload.force, choices.model, choices.case_mix
    if new_image or asked != (before.upload.force, before.model, before.case_mix):
        parts |= _model_parts(shown)
        parts["answer"] += _stamp()
    elif choices.width_mm != before.width_mm:
        parts["measurements"] = _measurements(shown)
    if upload.deletion and upload.clicks != before.upload.clicks:
        parts["deletion"] = _deletion(shown) + _stamp()
    return shown, parts


def _stamp() -> str:
    """The page stops waiting when a part changes, so the same content twice must differ."""
    return f"<!-- {time.monotonic_ns()} -->"


def _image_parts(image: Pixels | None) -> dict[str, str]:
    if image is None:
        return {"photo": "", "spectrum": ""}
    magnitude, phase = spectrum_views(image)
    return {
        "photo": markup("photo", image=image),
        "spectrum": markup("spectrum", magnitude=magnitude, phase=phase, image=image),
    }


def _analyse(specimen: Specimen, choices: Choices) -> Analysis:
    trained = shared_trained(choices.model)
    return Analysis(specimen, trained, choices.upload.force, choices.case_mix)


def no_answer(error: SkinModelsError) -> str:
    template = "refusal" if isinstance(error, NotDermoscopyError) else "welcome"
    return markup(template, problem=str(error))


def _model_parts(shown: Shown) -> dict[str, str]:
    parts = dict.fromkeys(("layers", "own", "measurements", "deletion"), "")
    parts["card"] = card_part(shown.choices.model)
    if not shown.specimen:
        return parts | {"answer": markup("welcome", problem=shown.problem)}
    try:
        analysis = _analyse(shown.specimen, shown.choices)
        return parts | {
            "answer": markup("answer", analysis=analysis),
            "layers": markup("views", views=[analysis.layer_view()], image=analysis.image),
            "own": markup("views", views=analysis.own_views(), image=analysis.image),
            "measurements": _measurements(shown),
        }
    except SkinModelsError as error:
        return parts | {"answer": no_answer(error)}


def _measurements(shown: Shown) -> str:
    if not (specimen := shown.specimen):
        return ""
    try:
        view = measurement_view(specimen.image, specimen.outline, shown.choices.width_mm)
    except SkinModelsError as error:
        return markup("problem", problem=str(error))
    return markup("views", views=[view], image=specimen.image)


def _deletion(shown: Shown) -> str:
    if not shown.specimen:
        return markup("problem", problem="The image is no longer here: choose it again.")
    try:
        analysis = _analyse(shown.specimen, shown.choices)
        view = analysis.deletion_view(shown.choices.upload.deletion)
    except SkinModelsError as error:
        return markup("problem", problem=str(error))
    return markup("views", views=[view], image=analysis.image)


def card_part(model: str) -> str:
    try:
        return markup("card", card=read_card(model), title=ON_OFFER[model].about.title)
    except WeightsError:
        return ""  # The sentence appears in place of the answer.


def warm_up() -> None:
    """Load every model and compile the templates before the first visitor needs them."""
    ramp = Specimen(np.indices((48, 64, 3), np.uint8).sum(0, dtype=np.uint8))
    _image_parts(ramp.image)
    forced = NO_UPLOAD.model_copy(update={"force": True})
    for model in MODELS:
        _model_parts(Shown(Choices(forced, model), ramp))

"""“What if”: the Analyse tab's image, changed."""

from fastapi import APIRouter
from pydantic import field_validator
from pydantic_core import from_json

from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.data.synthetic import DRAWN
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import SkinModelsError
from skin_models.imaging.edits import BRUSH, RINGS, Edits, edited
from skin_models.models.registry import MODELS, ON_OFFER
from skin_models.render.markup import markup
from skin_models.runs.store import find_run
from skin_models.ui.asked import Asked
from skin_models.ui.first_screen import no_answer
from skin_models.ui.routes.common import MODEL_MENU, Choices, Here
from skin_models.ui.site import Site
from skin_models.ui.visit import RUN, Visit, trained_model
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/what-if")


class Form(Edits, frozen=True):
    model: str

    @field_validator("dabs", mode="before")
    @classmethod
    def _from_text(cls, dabs: object) -> object:
        return from_json(dabs) if isinstance(dabs, str) else dabs


def _visit(site: Site, asked: Asked) -> Visit:
    return asked.visit if asked.image else site.shelf.visit(list(DRAWN)[1])


@router.get("")
def controls(site: Here, asked: Choices) -> str:
    specimen = _visit(site, asked).specimen
    try:
        if (model := asked.model) not in ON_OFFER:
            find_run(model.removeprefix(RUN))
    except SkinModelsError:  # The Analyse tab names a deleted run until it is next opened.
        model = DEFAULT_MODEL
    models = MODEL_MENU + [(model, "As on the Analyse tab")] * (model not in MODELS)
    return markup(
        "learn/what_if",
        image=specimen.image,
        synthetic=specimen.origin == "synthetic",
        brush=BRUSH,
        rings=RINGS,
        models=models,
        model=model,
    )


@router.post("/answer")
async def answer(site: Here, asked: Choices, form: Form) -> str:
    def html() -> str:
        visit, trained = _visit(site, asked), trained_model(form.model)
        try:
            # The unchanged image must pass the gate, which the changed one skips.
            after = before = visit.analysis(trained, asked.force).under(asked.mix_for(trained.card))
        except SkinModelsError as error:
            return no_answer(error)
        image = edited(before.image, before.outline, form)
        if image is not before.image:
            after = Analysis(Specimen(image, "edited"), trained, case_mix=before.case_mix)
        return markup("learn/edited", before=before, after=after)

    return await site.workroom.do(Urgency.ANSWER, html)

"""The Compare tab: every model on the Analyse tab's image, each fetched by itself."""

from fastapi import APIRouter

from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import SkinModelsError
from skin_models.models.registry import CONSENSUS, architecture
from skin_models.render.markup import markup
from skin_models.ui.first_screen import no_answer
from skin_models.ui.routes.common import Choices, Here
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/compare")


@router.get("")
async def frame(site: Here, asked: Choices) -> str:
    def html() -> str:
        try:
            return markup("compare", first=asked.analysis(DEFAULT_MODEL))
        except SkinModelsError as error:
            return no_answer(error)

    return (
        await site.workroom.do(Urgency.ANSWER, html) if asked.image else markup("compare_welcome")
    )


@router.get("/summary")
async def summary(site: Here, asked: Choices) -> str:
    def html() -> str:
        combined = asked.analysis(CONSENSUS)
        members = [member.under(combined.case_mix) for member in combined.members]
        return markup("compare_summary", combined=combined, members=members, visit=asked.visit)

    return await site.workroom.do(Urgency.PICTURE, html)


@router.get("/votes/{name}")
async def vote(site: Here, asked: Choices, name: str) -> str:
    model = architecture(name).about.id
    urgency = Urgency.EXTRA if model == CONSENSUS else Urgency.PICTURE
    return await site.workroom.do(urgency, lambda: markup("vote", analysis=asked.analysis(model)))

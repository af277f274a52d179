"""The quiz. No reply holds a case's diagnosis until the student has answered for the last time."""

from contextlib import suppress

from fastapi import APIRouter
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from skin_models.classroom.case_sets import find_set
from skin_models.classroom.guide import guide
from skin_models.classroom.quiz import Attempt, next_case, score
from skin_models.data.splits import Case
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import SkinModelsError
from skin_models.models.registry import architecture
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.ui.routes.common import MODEL_MENU, WELCOME, Cases, Here, IsTeacher, Visitor
from skin_models.ui.routes.sets import set_menu
from skin_models.ui.shelf import Shelf
from skin_models.ui.site import Site
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/quiz", dependencies=WELCOME)
MOST_ATTEMPTS = 3000
_ATTEMPTS = TypeAdapter(list[Attempt])


class Move(BaseModel):
    set: str = ""
    model: str = DEFAULT_MODEL
    case: str = ""
    first: str = ""
    final: str = ""
    remembered: str = "[]"

    def attempts(self) -> list[Attempt]:
        with suppress(ValidationError):
            return _ATTEMPTS.validate_json(self.remembered)
        return []

    def notes(self) -> dict[str, str]:
        return find_set(self.set).notes if self.set else {}


def _question(shelf: Shelf, move: Move, key: str, first: str = "", final: str = "") -> str:
    library, attempts = shelf.needed(), move.attempts()
    if key not in library.untrained or not {first, final} <= {"", *library.classes}:
        raise SkinModelsError("That case or diagnosis is not in this quiz.")
    case, analysis, remember = library.case(key), None, ""
    if first:
        trained = shared_trained(architecture(move.model).about.id)
        analysis = shelf.visit(key).analysis(trained, force=True)
    if analysis and final:
        attempt = Attempt(case=key, label=case.label, first=first, final=final, model=analysis.top)
        attempts = [*attempts, attempt][-MOST_ATTEMPTS:]
        remember = _ATTEMPTS.dump_json(attempts).decode()
    return markup(
        "learn/question",
        key=key,
        case=case,
        classes=library.classes,
        first=first,
        final=final if analysis else "",
        analysis=analysis,
        note=move.notes().get(key),
        entry=guide()["diagnoses"].get(case.label),
        score=score(attempts, shelf.index()),
        remember=remember,
    )


@router.get("")
def frame(shelf: Cases) -> str:
    if not shelf.library:
        return markup("learn/no_library")
    return markup("learn/quiz", sets=[("", "The whole library"), *set_menu()], models=MODEL_MENU)


def _withheld(site: Site, teacher: bool, case: Case) -> bool:
    """By lesion, since another photograph of it would give the round's answer away too."""
    played = site.round
    return bool(played and not played.ended and not teacher and case.lesion in played.lesions)


def _on_offer(site: Site, move: Move, teacher: bool) -> dict[str, Case]:
    library = site.shelf.needed()
    in_the_set = {key: library.cases[key] for key in move.notes() if key in library.untrained}
    cases = in_the_set if move.set else library.for_the_quiz
    if not cases:
        raise SkinModelsError("There is no case here that the models did not train on.")
    return {key: case for key, case in cases.items() if not _withheld(site, teacher, case)}


@router.post("/case")
async def ask(site: Here, move: Move, visitor: Visitor, teacher: IsTeacher) -> str:
    if not (cases := await run_in_threadpool(_on_offer, site, move, teacher)):
        return markup("learn/withheld", whole_set=True)
    if move.first and move.case in cases:  # A menu was changed, and the first answer stands.
        return await answer(site, move, teacher)

    def html() -> str:
        key = next_case(cases, move.attempts(), visitor, bool(move.set))
        return _question(site.shelf, move, key)

    return await run_in_threadpool(html)


@router.post("/answer")
async def answer(site: Here, move: Move, teacher: IsTeacher) -> str:
    def html() -> str:
        if _withheld(site, teacher, site.shelf.needed().case(move.case)):
            return markup("learn/withheld", whole_set=False)
        return _question(site.shelf, move, move.case, move.first, move.final)

    return await site.workroom.do(Urgency.ANSWER, html)

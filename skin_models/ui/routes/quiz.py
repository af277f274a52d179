"""The quiz. No reply holds a case's diagnosis until the student has answered for the last time."""

from contextlib import suppress

from fastapi import APIRouter
from pydantic import BaseModel, TypeAdapter, ValidationError

from skin_models.classroom.case_sets import find_set
from skin_models.classroom.guide import guide
from skin_models.classroom.quiz import Attempt, next_case, score
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import SkinModelsError
from skin_models.models.registry import architecture
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.ui.routes.common import MODEL_MENU, WELCOME, Cases, Here, Visitor
from skin_models.ui.routes.sets import set_menu
from skin_models.ui.shelf import Shelf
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


@router.post("/case")
def ask(shelf: Cases, move: Move, visitor: Visitor) -> str:
    library = shelf.needed()
    in_the_set = {key: library.cases[key] for key in move.notes() if key in library.untrained}
    cases = in_the_set if move.set else library.for_the_quiz
    if not cases:
        raise SkinModelsError("There is no case here that the models did not train on.")
    return _question(shelf, move, next_case(cases, move.attempts(), visitor, bool(move.set)))


@router.post("/answer")
async def answer(site: Here, move: Move) -> str:
    def html() -> str:
        return _question(site.shelf, move, move.case, move.first, move.final)

    return await site.workroom.do(Urgency.ANSWER, html)

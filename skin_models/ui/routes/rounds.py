"""The class round: the presenter's view, and the page that phones vote on."""

import random

import segno
from fastapi import APIRouter, Request
from starlette.responses import Response

from skin_models.classroom.case_sets import find_set
from skin_models.classroom.library import Library
from skin_models.classroom.rounds import STEPS, Round
from skin_models.errors import SkinModelsError
from skin_models.files import data_folder, write_atomically
from skin_models.models.registry import MODELS
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.render.spreadsheet import csv_line
from skin_models.ui.components import panel_styles, static
from skin_models.ui.routes.common import (
    TEACHER,
    WELCOME,
    Fields,
    Here,
    IsTeacher,
    Visitor,
    attachment,
    changed,
)
from skin_models.ui.routes.sets import set_menu
from skin_models.ui.site import Site
from skin_models.ui.workroom import Urgency

router = APIRouter(dependencies=WELCOME)
DRAWN_CASES = 10


def _round(site: Site) -> Round:
    if not site.round:
        raise SkinModelsError("No round is running.")
    return site.round


def _votes(played: Round) -> tuple[bytes, str]:
    """As a CSV file's content and name. The mark tells Excel that it is UTF-8."""
    content = "".join(map(csv_line, played.rows())).encode("utf-8-sig", "backslashreplace")
    return content, f"votes-{played.began:%Y-%m-%d-%H%M%S}.csv"


def _keep_votes(played: Round) -> None:
    if len(played.rows()) > 1:
        content, name = _votes(played)
        write_atomically(data_folder("rounds") / name, content)


def _drawn(library: Library) -> dict[str, str]:
    """Every diagnosis is as likely as the next, or most cases would be nevi."""
    cases = library.untrained or library.cases
    sizes = {
        label: sum(case.label == label for case in cases.values()) for label in library.classes
    }
    order = sorted(cases, key=lambda key: random.expovariate(1 / sizes[cases[key].label]))
    lesions = {cases[key].lesion: key for key in order}
    return dict.fromkeys(list(lesions.values())[:DRAWN_CASES], "")


@router.get("/round")
def frame(site: Here, teacher: IsTeacher) -> str:
    if not site.shelf.library:
        return markup("learn/no_library")
    sets = [*set_menu(), ("", "Ten cases at random")]
    reachable = site.access.shared
    return markup("learn/round", teacher=teacher, round=site.round, sets=sets, reachable=reachable)


@router.post("/round/start", dependencies=TEACHER)
def start(site: Here, fields: Fields) -> Response:
    library = site.shelf.needed()
    notes = find_set(fields["set"]).notes if fields.get("set") else _drawn(library)
    if not (notes := {key: note for key, note in notes.items() if key in library.cases}):
        raise SkinModelsError("That set has no case from this library.")
    site.round = Round(library, notes)
    return changed("round")


@router.get("/round/stage", dependencies=TEACHER)
async def stage(site: Here, request: Request) -> str:
    played, link = _round(site), f"{site.access.address_for_phones(request)}/lab/vote"

    def html() -> str:
        models = map(shared_trained, MODELS if played.step == "models" else ())
        analyses = [site.shelf.visit(played.key).analysis(one, force=True) for one in models]
        qr = segno.make(link, micro=False).svg_inline(omitsize=True, light="white", title="QR code")
        return markup("learn/stage", round=played, steps=STEPS, analyses=analyses, link=link, qr=qr)

    return await site.workroom.do(Urgency.ANSWER, html)


@router.post("/round/go/{position}", dependencies=TEACHER)
async def go(site: Here, request: Request, position: int) -> str:
    _round(site).go_to(position)
    _keep_votes(_round(site))
    return await stage(site, request)


@router.post("/round/end", dependencies=TEACHER)
async def end(site: Here) -> Response:
    _round(site).ended = True
    _keep_votes(_round(site))
    return changed("round")


@router.get("/round/tally", dependencies=TEACHER)
async def tally(site: Here) -> str:
    return markup("learn/tally", round=_round(site))


@router.get("/round/votes", dependencies=TEACHER)
async def votes(site: Here) -> Response:
    return attachment(*_votes(_round(site)), "text/csv")


@router.get("/vote")
async def vote_page() -> str:
    css = static("page.css", "standalone.css") + panel_styles()
    return markup("learn/vote_page", css=css, script=static("panels.js"))


@router.get("/round/ballot")
async def ballot(site: Here, visitor: Visitor) -> str:
    return markup("learn/ballot", round=site.round, vote=site.round and site.round.vote_of(visitor))


@router.post("/round/ballot/{number}")
async def vote(site: Here, visitor: Visitor, number: int, fields: Fields) -> str:
    _round(site).vote(visitor, number, fields.get("label", ""))
    return await ballot(site, visitor)

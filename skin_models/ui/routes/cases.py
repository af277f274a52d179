"""The case library: examples, look-alikes, the browser and the guide."""

import math
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from starlette.responses import HTMLResponse, Response

from skin_models.classroom.guide import guide
from skin_models.classroom.index import EMBEDDER, Index
from skin_models.classroom.library import Library, names_it
from skin_models.data import examples
from skin_models.data.diagnoses import full_name
from skin_models.data.splits import Case
from skin_models.data.synthetic import DRAWN
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import NotDermoscopyError
from skin_models.imaging.reading import WORKING_SIDE
from skin_models.render.markup import markup
from skin_models.render.pictures import photo_bytes
from skin_models.ui.routes.common import (
    MODEL_MENU,
    TEACHER,
    WELCOME,
    Cases,
    Choices,
    Here,
    IsTeacher,
    changed,
)
from skin_models.ui.shelf import Shelf
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/cases", dependencies=WELCOME)
PAGE, SIMILAR, IN_THE_GUIDE = 24, 6, 6


def _cases(library: Library, keys: list[str]) -> dict[str, Case]:
    return {key: library.cases[key] for key in keys}


def download_panel(shelf: Shelf, name: str, address: str, label: str, teacher: bool) -> str:
    count, state = len(examples.example_ids(name)), shelf.downloads.get(name)
    return markup(
        "download", state=state, address=address, label=label, count=count, teacher=teacher
    )


@router.get("/download")
def download_state(shelf: Cases, teacher: IsTeacher) -> Response:
    if shelf.library:
        return changed("library")
    label = "Get example cases"
    return HTMLResponse(download_panel(shelf, examples.CASES, "cases/download", label, teacher))


@router.post("/download", dependencies=TEACHER)
def start_download(shelf: Cases) -> Response:
    if not shelf.library:
        shelf.download(examples.CASES, shelf.open)
    return download_state(shelf, teacher=True)


@router.get("/examples")
def example_strip(shelf: Cases) -> str:
    cases = shelf.library.showcase if shelf.library else {}
    return markup("examples", cases=cases, drawn=list(DRAWN))


@lru_cache(256)
def _jpeg(shelf: Shelf, key: str, side: int) -> bytes:
    return photo_bytes(shelf.pixels(key), side)


@router.get("/{key}/picture")
def picture(
    shelf: Cases, key: str, side: Annotated[int, Query(ge=32, le=WORKING_SIDE)]
) -> Response:
    headers = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
    return Response(_jpeg(shelf, key, side), headers=headers, media_type="image/jpeg")


@router.get("/similar")
async def similar(site: Here, asked: Choices) -> str:
    def html() -> str:
        try:
            embedding = asked.analysis(EMBEDDER).embedding()
        except NotDermoscopyError:
            return ""
        index, visit = site.shelf.index(), asked.visit
        own = visit.key or index.library.by_stem.get(visit.name.rpartition(".")[0])
        cases = _cases(index.library, index.most_like(embedding, own, SIMILAR))
        return markup("similar", cases=cases, index=index)

    return await site.workroom.do(Urgency.EXTRA, html) if asked.image and site.shelf.library else ""


@router.get("/guide")
def guide_page(shelf: Cases) -> str:
    library = shelf.library
    cases = {
        label: _cases(library, library.examples(label, IN_THE_GUIDE)) if library else {}
        for label in guide()["diagnoses"]
    }
    return markup("learn/guide", guide=guide(), cases=cases)


@router.get("")
def browser(shelf: Cases, teacher: IsTeacher) -> str:
    if not (library := shelf.library):
        return markup("learn/no_library")
    return markup(
        "learn/browser",
        labels=[("", "any"), *((label, full_name(label)) for label in library.classes)],
        sites=[("", "any"), *((site, site) for site in library.sites)],
        models=MODEL_MENU,
        teacher=teacher,
    )


class Filter(BaseModel):
    label: str = ""
    site: str = ""
    only: str = ""
    model: str = DEFAULT_MODEL
    page: int = Field(0, ge=0)

    def admits(self, key: str, case: Case, index: Index) -> bool:
        answers = index.answers(key)
        if self.label not in ("", case.label) or self.site not in ("", case.facts.site):
            return False
        if self.only == "wrong":
            return self.model in answers and not names_it(answers[self.model], case.label)
        return self.only != "disagree" or len(set(answers.values())) > 1


@router.post("/found")
def found(shelf: Cases, teacher: IsTeacher, wanted: Filter) -> str:
    index = shelf.index()
    ordered = index.library.untrained | index.library.cases
    keys = [key for key, case in ordered.items() if wanted.admits(key, case, index)]
    return markup(
        "learn/found",
        cases=_cases(index.library, keys[wanted.page * PAGE :][:PAGE]),
        total=len(keys),
        page=wanted.page,
        pages=math.ceil(len(keys) / PAGE),
        index=index,
        model=wanted.model,
        teacher=teacher,
    )

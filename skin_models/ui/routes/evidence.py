"""The Evidence tab."""

import random

from fastapi import APIRouter

from skin_models.classroom.library import Library
from skin_models.errors import SkinModelsError
from skin_models.experiments.catalogue import SCOREBOARD
from skin_models.experiments.results import Result, shipped_results
from skin_models.render.markup import markup
from skin_models.runs.process import Worker
from skin_models.ui.routes.common import WELCOME, Here

router = APIRouter(prefix="/evidence")
MOST_PAIRS = 3


def _pairs(library: Library | None) -> list[tuple[str, list[str]]]:
    """Those of the study's pairs whose images are in the library."""
    known = library.by_stem if library else {}
    pairs = (p for p in shipped_results()["leakage"].pairs if {p.train, p.test} <= set(known))
    return [(pair.label, [known[pair.train], known[pair.test]]) for pair in pairs][:MOST_PAIRS]


@router.get("")
def tab(site: Here) -> str:
    return markup("evidence/tab", results=shipped_results(), pairs=_pairs(site.shelf.library))


@router.get("/results/{name}")
def result(name: str) -> str:
    if name not in shipped_results():
        raise SkinModelsError("There is no such result.")
    return markup("evidence/result", result=shipped_results()[name])


@router.get("/models/{model}")
def portrait(model: str) -> str:
    portraits = (row.portrait for row in shipped_results()[SCOREBOARD].rows)
    found = next((one for one in portraits if one and one.model == model), None)
    return markup("evidence/model", portrait=found) if found else ""


@router.get("/study", dependencies=WELCOME)
async def study(site: Here) -> str:
    worker = site.study
    found = Result.model_validate_json(worker.result) if worker and worker.result else None
    return markup("evidence/study", library=site.shelf.library, worker=worker, result=found)


@router.post("/study", dependencies=WELCOME)
async def start_study(site: Here) -> str:
    """Any student may start it. The whole class shares one run, at the lowest priority."""
    if not (site.study and site.study.running):
        folder = site.shelf.needed().dataset.folder
        site.study = Worker("leakage", str(folder), str(random.randrange(1000)))
    return await study(site)

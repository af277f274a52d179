"""The Train tab, from choosing a dataset to pressing Start."""

import os
from pathlib import Path

from fastapi import APIRouter, Request
from markupsafe import escape
from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse, Response

from skin_models.data import examples
from skin_models.data.datasets import Dataset
from skin_models.data.tables import Columns
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import DatasetError, SkinModelsError
from skin_models.models.registry import MODELS
from skin_models.render.markup import markup
from skin_models.render.wording import duration
from skin_models.runs.estimate import estimate_seconds
from skin_models.runs.store import Job, Record, new_run, unused_name
from skin_models.runs.supervisor import Order
from skin_models.training.run import check_trainable, make_plan
from skin_models.training.settings import HYPERPARAMETERS, Range, default_settings
from skin_models.ui.routes.cases import download_panel
from skin_models.ui.routes.common import (
    MODEL_MENU,
    MOST_ZIP_BYTES,
    TEACHER,
    WELCOME,
    Fields,
    Here,
    IsTeacher,
    NotAllowedError,
    Visitor,
    changed,
    received_zip,
)
from skin_models.ui.site import Site

router = APIRouter(prefix="/train", dependencies=WELCOME)
RECIPES = ("quick", "full", "gpu", "paper")
FOR_STUDENTS = ("epochs", "learning_rate")  # Neither can take a run past its time limit.
ASK_AGAIN = '<i data-again="3000"></i>'
MINUTES, SEED = Range("The time limit", 0.01, 10**5), Range("The seed", 0, 2**32 - 1)


def _model_and_recipe(fields: dict[str, str], teacher: bool) -> tuple[str, str]:
    model, recipe = fields.get("model", DEFAULT_MODEL), fields.get("recipe", RECIPES[0])
    if model not in MODELS or recipe not in RECIPES[: None if teacher else 1]:
        raise SkinModelsError("That model or recipe is not on offer.")
    return model, recipe


def _settings(fields: dict[str, str], teacher: bool) -> dict[str, object]:
    model, recipe = _model_and_recipe(fields, teacher)
    return {
        "teacher": teacher,
        "recipe": MODELS[model].recipes[recipe],
        "choices": MODELS[model].choices if teacher else {},
        "hyperparameters": {
            n: r for n, r in HYPERPARAMETERS.items() if teacher or n in FOR_STUDENTS
        },
        "defaults": default_settings(model, recipe),
    }


@router.get("")
def tab(site: Here, teacher: IsTeacher) -> str:
    return markup(
        "train/tab",
        shared=site.access.shared,
        library=site.shelf.library,
        students_may_train=site.students_may_train,
        models=MODEL_MENU,
        recipes=[(name, name) for name in RECIPES],
        most_bytes=MOST_ZIP_BYTES,
        **_settings({}, teacher),
    )


@router.post("/settings")
def settings(fields: Fields, teacher: IsTeacher) -> str:
    return markup("train/settings", **_settings(fields, teacher))


@router.get("/permission")
def await_permission(site: Here) -> Response:
    """A student's open tab asks until the teacher gives it."""
    return changed("permission") if site.students_may_train else HTMLResponse(ASK_AGAIN)


@router.post("/permission", dependencies=TEACHER)
def permission(site: Here, fields: Fields) -> Response:
    site.students_may_train = "allowed" in fields
    return changed()


@router.get("/dataset", dependencies=TEACHER)
def preview(site: Here) -> Response:
    return changed("dataset", html=markup("train/dataset", chosen=site.desk.chosen))


@router.get("/dataset/problems", dependencies=TEACHER)
def problems(site: Here) -> str:
    chosen = site.desk.chosen
    return markup("train/problems", chosen=chosen) if chosen and chosen.dataset else ""


@router.post("/dataset", dependencies=TEACHER)
def choose_path(site: Here, fields: Fields) -> Response:
    # Windows puts quotes around a copied path.
    if not (text := fields.get("path", "").strip().strip("\"'").replace("\0", "")):
        raise DatasetError("Give the path of a folder or a zip.")
    site.desk.choose(Path(os.path.expanduser(text)).resolve())
    return preview(site)


@router.post("/dataset/zip", dependencies=TEACHER)
async def choose_zip(site: Here, request: Request, name: str) -> Response:
    async with received_zip(request) as archive:
        await run_in_threadpool(site.desk.choose_zip, archive, name)
    return await run_in_threadpool(preview, site)


@router.post("/dataset/library", dependencies=TEACHER)
def choose_library(site: Here) -> Response:
    site.desk.choose(site.shelf.needed().dataset.folder)
    return preview(site)


@router.post("/dataset/columns", dependencies=TEACHER)
def name_columns(site: Here, fields: Fields) -> Response:
    if chosen := site.desk.chosen:
        named = (fields.get(name, "").strip() for name in ("image", "label", "group"))
        site.desk.choose(chosen.source, Columns(*named))
    return preview(site)


@router.get("/examples", dependencies=TEACHER)
def example_state(site: Here) -> Response:
    shelf, label = site.shelf, "Use 700 example images"
    html = download_panel(shelf, examples.TRAINING, "train/examples", label, teacher=True)
    state = shelf.downloads.get(examples.TRAINING)
    arrived = state and not state.running and not state.failure
    return changed("examples", html=html) if arrived else HTMLResponse(html)


@router.post("/examples", dependencies=TEACHER)
def choose_examples(site: Here) -> Response:
    site.shelf.download(examples.TRAINING, site.desk.choose)
    return example_state(site)


def _job(site: Site, fields: dict[str, str], teacher: bool) -> tuple[Job, Dataset]:
    model, recipe = _model_and_recipe(fields, teacher)
    library, chosen = site.shelf.library, site.desk.chosen
    if teacher and chosen and chosen.dataset:
        dataset, source, columns = chosen.dataset, chosen.source, chosen.columns
    elif teacher:
        raise DatasetError("Choose the images first.")
    elif library and site.students_may_train:
        dataset, source, columns = library.dataset, library.dataset.folder, Columns()
        fields = {name: fields[name] for name in FOR_STUDENTS if name in fields}
    else:
        raise NotAllowedError("Training needs the teacher's password.")
    check_trainable(dataset)
    defaults = default_settings(model, recipe)
    given = {name: fields.get(name, text).strip() for name, text in defaults.items()}
    plan = make_plan(
        dataset,
        model,
        recipe,
        int(SEED.read(fields.get("seed", "0"))),
        fields.get("starting_weights", "").strip(),
        {name: text for name, text in given.items() if text != defaults[name]},
    )
    minutes = MINUTES.read(text) if (text := fields.get("minutes", "").strip()) else None
    public = bool(library and library.dataset.folder == dataset.folder)
    return Job(dataset=source, columns=columns, plan=plan, minutes=minutes, public=public), dataset


@router.post("/estimate")
def estimate(site: Here, fields: Fields, teacher: IsTeacher) -> str:
    try:
        job, dataset = _job(site, fields, teacher)
    except SkinModelsError as error:
        return str(escape(error))
    seconds = sum(estimate_seconds(job.plan, dataset, job.minutes).values())
    return f"It will take about {duration(seconds)} on this CPU, or less if there is a GPU."


@router.post("/start")
def start(site: Here, fields: Fields, teacher: IsTeacher, visitor: Visitor) -> Response:
    job, dataset = _job(site, fields, teacher)
    student = "" if teacher else visitor
    site.supervisor.check_room(student)
    usual = f"{MODELS[job.plan.model].about.title} on {dataset.name}"
    name = fields.get("name", "").strip()[:60] or unused_name(usual)
    seconds = estimate_seconds(job.plan, dataset, job.minutes)
    site.supervisor.submit(Order(new_run(Record(name=name, job=job)), seconds, student))
    return changed("runs")

"""The Train tab, from Start onwards: watching a run, and the list of them."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse, Response

from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.data.datasets import open_dataset
from skin_models.errors import ImageError, TrainingError
from skin_models.files import data_folder
from skin_models.imaging.reading import read_image
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.runs.estimate import estimate_seconds
from skin_models.runs.review import Mistake
from skin_models.runs.store import MOST_IMPORTED_BYTES, Run, all_runs, find_run, import_run
from skin_models.runs.supervisor import Order
from skin_models.runs.uploaded import sweep_datasets
from skin_models.ui.routes.common import (
    TEACHER,
    WELCOME,
    Fields,
    Here,
    IsTeacher,
    attachment,
    changed,
    received_zip,
)
from skin_models.ui.site import Site
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/train", dependencies=WELCOME)


def _standing(site: Site) -> dict[str, object]:
    """`known` changes whenever more than the progress must be drawn again."""
    live = site.supervisor.latest
    state = site.supervisor.state_of(Run(live.order.run.folder)) if live else ""
    known = f"{id(live)} {state} {len(site.supervisor.waiting)}"
    return {"live": live, "state": state, "known": known, "waiting": site.supervisor.waiting}


@router.get("/live")
def live(site: Here, teacher: IsTeacher) -> str:
    return markup("train/live", teacher=teacher, **_standing(site))


@router.get("/progress")
def progress(site: Here, teacher: IsTeacher, known: str) -> Response:
    if (standing := _standing(site))["known"] != known:
        return changed("runs")
    return HTMLResponse(markup("train/progress", teacher=teacher, **standing))


@router.get("/runs")
def listing(site: Here, teacher: IsTeacher) -> str:
    return markup(
        "train/runs",
        runs=[(run, site.supervisor.state_of(run)) for run in all_runs()],
        teacher=teacher,
        folder=data_folder("runs"),
        most_bytes=MOST_IMPORTED_BYTES,
    )


@router.post("/runs/import", dependencies=TEACHER)
async def bring_in(request: Request, name: str) -> Response:
    async with received_zip(request) as archive:
        await run_in_threadpool(import_run, archive, name)
    return changed("runs")


@router.post("/compare")
def compare(fields: Fields) -> str:
    runs = [run for run in all_runs() if run.id in fields and run.card]
    named = {f"{number}. {run.record.name}": run for number, run in enumerate(runs, 1)}
    return markup(
        "train/compare",
        runs=named,
        cards={name: run.card for name, run in named.items()},
        checks={name: run.review.checks for name, run in named.items() if run.review},
    )


def _may_see_images(run: Run, teacher: bool) -> bool:
    return teacher or bool(run.record.job and run.record.job.public)


@router.get("/runs/{run_id}")
def result(run_id: str, teacher: IsTeacher) -> str:
    if not (run := find_run(run_id)).card:
        raise TrainingError("That run has not finished.")
    return markup("train/result", run=run, may_see_images=_may_see_images(run, teacher))


@router.get("/runs/{run_id}/mistakes")
async def mistakes(site: Here, run_id: str, teacher: IsTeacher) -> str:
    run = find_run(run_id)

    def analysed(mistake: Mistake) -> Analysis | None:
        try:
            return Analysis(Specimen(read_image(mistake.path)), shared_trained(run.folder), True)
        except ImageError:
            return None

    def html() -> str:
        shown = run.review.mistakes if run.review and _may_see_images(run, teacher) else []
        return markup("train/mistakes", found=[(m, analysed(m)) for m in shown], teacher=teacher)

    return await site.workroom.do(Urgency.EXTRA, html)


@router.get("/runs/{run_id}/zip", dependencies=TEACHER)
def download(run_id: str) -> Response:
    return attachment((run := find_run(run_id)).as_zip(), f"{run.id}.zip", "application/zip")


@router.post("/runs/{run_id}/stop", dependencies=TEACHER)
def stop(site: Here, run_id: str) -> Response:
    site.supervisor.stop(run_id)
    return changed("runs")


@router.post("/runs/{run_id}/resume", dependencies=TEACHER)
def resume(site: Here, run_id: str) -> Response:
    job = (run := find_run(run_id)).job
    dataset = open_dataset(job.dataset, named=job.columns)
    site.supervisor.submit(Order(run, estimate_seconds(job.plan, dataset, job.minutes)))
    return changed("runs")


@router.post("/runs/{run_id}/delete", dependencies=TEACHER)
def delete(site: Here, run_id: str) -> Response:
    run = find_run(run_id)
    site.supervisor.forget(run_id)
    run.delete()
    sweep_datasets()
    return changed("runs", "deleted")

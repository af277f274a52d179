"""The Analyse tab's views below its first screen, and what can be taken away from it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import PurePosixPath

import numpy as np
from fastapi import APIRouter
from starlette.responses import JSONResponse, Response

from skin_models.analysis.answer import Answer
from skin_models.analysis.case_mix import prevalences
from skin_models.analysis.measurements import measurement_view
from skin_models.analysis.result import Analysis
from skin_models.analysis.transforms import phase_view, spectrum_view, wavelet_view
from skin_models.errors import ImageError, NotDermoscopyError, SkinModelsError
from skin_models.files import safe_name
from skin_models.models.views import View
from skin_models.render import case_wording, spreadsheet
from skin_models.render.markup import markup
from skin_models.render.pictures import png_bytes
from skin_models.ui.asked import Asked
from skin_models.ui.components import static
from skin_models.ui.first_screen import Upload
from skin_models.ui.routes.common import Choices, Here, attachment
from skin_models.ui.visit import Visit, trained_model
from skin_models.ui.workroom import Urgency

router = APIRouter(prefix="/analysis")
LESION_MARGIN = 0.3  # of its size, on each side: the models learned from lesions with skin around
LARGEST_CROP = 0.95  # of each side; a larger one would look the same as none


def _of_the_model[Part](parts: Callable[[Analysis], list[Part]]) -> Callable[[Asked], list[Part]]:
    def made(asked: Asked) -> list[Part]:
        with suppress(SkinModelsError):  # It has been said in place of the answer.
            return parts(asked.analysis())
        return []

    return made


def _measurements(asked: Asked) -> list[View]:
    specimen = asked.visit.specimen
    with suppress(NotDermoscopyError):
        specimen.admit(trained_model(asked.model).card, asked.force)
        return [measurement_view(specimen.image, specimen.outline, asked.width or None)]
    return []


PANELS: dict[str, Callable[[Asked], list[View]]] = {
    "layers": _of_the_model(lambda analysis: [analysis.layer_view()]),
    "wavelets": lambda a: [wavelet_view(a.visit.specimen.image, a.wavelet, a.level)],
    "spectrum": lambda asked: [spectrum_view(asked.visit.specimen.image)],
    "phase": lambda asked: [phase_view(asked.visit.specimen.image)],
    "own": _of_the_model(Analysis.own_views),
    "measurements": _measurements,
    "deletion": lambda asked: [asked.analysis().deletion_view(asked.label or None)],
}
SAME_FOR_EVERY_MODEL = ("wavelets", "spectrum", "phase", "measurements")


@router.get("/card")
def card(asked: Choices) -> str:
    with suppress(SkinModelsError):
        trained = trained_model(asked.model)
        return markup("card", card=trained.card, title=trained.model.about.title)
    return ""


@router.get("/lesion-box")
async def lesion_box(site: Here, asked: Choices) -> Response:
    outline = await site.workroom.do(Urgency.ANSWER, lambda: asked.visit.specimen.outline)
    if not outline.any():
        raise ImageError("No lesion could be outlined: crop by dragging.")
    low, high = (
        end(np.argwhere(outline), 0)[::-1] / outline.shape[::-1] for end in (np.min, np.max)
    )
    # The same share of both sides keeps the image's shape.
    half = max(0.1, (0.5 + LESION_MARGIN) * (high - low).max())
    if 2 * half > LARGEST_CROP:
        raise ImageError("Nothing to crop: the outlined lesion and its margin fill the picture.")
    middle = ((low + high) / 2).clip(half, 1 - half)
    return JSONResponse(np.r_[middle - half, middle + half].clip(0, 1).tolist())


def _credit(visit: Visit) -> str:
    if visit.specimen.origin == "synthetic":
        return "A synthetic picture, drawn by Skin Models."
    return case_wording.credit(visit.case) if visit.case else ""


@router.get("/report")
async def report(site: Here, asked: Choices) -> Response:
    def page() -> str:
        visit, analysis = asked.visit, asked.analysis()
        return markup(
            "report",
            analysis=analysis,
            measurements=measurement_view(analysis.image, analysis.outline, asked.width or None),
            visit=visit,
            credit=_credit(visit),
            today=date.today(),
            css=static("page.css", "standalone.css"),
        )

    html = await site.workroom.do(Urgency.PICTURE, page)
    return attachment(html, "skin-models-report.html", "text/html")


def _view_to_save(asked: Asked, key: str) -> View:
    """With what the page says around it: whose view it is, and the answer's notices."""
    from skin_models.render.figures import grad_cam_of  # It imports matplotlib.

    if key == "grad-cam":
        panel, view = key, grad_cam_of(asked.analysis(), asked.label or None)
    else:
        panel, view = _find_view(asked, key)
    if panel not in SAME_FOR_EVERY_MODEL:
        run = asked.run_name and f", from the run “{asked.run_name}”"
        view = replace(view, title=f"{asked.analysis().model.about.title}{run}\n{view.title}")
    notices = _of_the_model(lambda analysis: analysis.notices)(asked)
    return replace(view, reading="\n".join([*notices, view.reading]))


def _find_view(asked: Asked, key: str) -> tuple[str, View]:
    for panel in [key] if key in PANELS else PANELS:
        for view in PANELS[panel](asked):
            if view.key == key:
                return panel, view
    raise SkinModelsError("This model has no such view.")


@router.get("/picture/{key}")
async def picture(site: Here, asked: Choices, key: str) -> Response:
    def png() -> bytes:
        from skin_models.render.figures import figure

        view = _view_to_save(asked, key)
        footer = f"{_credit(asked.visit)}\nSkin Models: for teaching, and not a diagnosis."
        return png_bytes(figure(view, asked.visit.specimen.image, footer))

    content = await site.workroom.do(Urgency.EXTRA, png)
    return attachment(content, f"{safe_name(key)}.png", "image/png")


@router.get("/batch")
def batch_table(asked: Choices) -> str:
    card = trained_model(asked.model).card
    csv = spreadsheet.heading_line(card.classes)
    case_mix = asked.mix_for(card)
    prevalences(case_mix, card.classes)  # A wrong mix is refused once, and not for every row.
    return markup("batch", card=card, case_mix=case_mix, asked=asked, csv=csv)


@router.post("/batch")
async def batch_row(site: Here, asked: Choices, upload: Upload) -> str:
    def row() -> str:
        trained = trained_model(asked.model)
        answer: Answer | ImageError
        try:
            specimen = upload.visit(site.shelf).specimen
            answer = Analysis(specimen, trained, case_mix=asked.mix_for(trained.card))
        except ImageError as error:
            answer = error
        return markup(
            "batch_row",
            name=upload.name,
            answer=answer if isinstance(answer, Answer) else None,
            problem=answer,
            classes=trained.card.classes,
            alert=spreadsheet.weighing_cells(answer)[-1],
            csv=spreadsheet.answer_line(PurePosixPath(upload.name), trained.card.classes, answer),
        )

    return await site.workroom.do(Urgency.PICTURE, row)


@router.get("/{name}")
async def views(site: Here, asked: Choices, name: str) -> str:
    def html() -> str:
        template = "spectrum" if name == "spectrum" else "views"
        image = asked.visit.specimen.image
        return markup(template, views=PANELS[name](asked), image=image, label=asked.label)

    return await site.workroom.do(Urgency.PICTURE, html) if asked.image and name in PANELS else ""

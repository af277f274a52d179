"""The page's one public endpoint, /analyse."""

from dataclasses import asdict
from functools import partial
from typing import Any

import gradio as gr

from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.analysis.transforms import image_views
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import NotDermoscopyError, SkinModelsError
from skin_models.imaging.reading import Pixels
from skin_models.models.registry import architecture
from skin_models.models.views import View
from skin_models.models.weights import Trained, shared_trained
from skin_models.render import wording
from skin_models.render.pictures import draw, photo_address, png_address, unseen_veil
from skin_models.ui.asked import DEFAULT_LEVEL
from skin_models.ui.site import Site
from skin_models.ui.uploads import take_upload
from skin_models.ui.workroom import Urgency


def add_endpoint(site: Site) -> None:
    async def analyse(image: gr.FileData, model: str = DEFAULT_MODEL) -> dict[str, Any]:
        """Classify a dermoscopic image, and return its probabilities and views. For teaching."""
        try:
            return await site.workroom.do(Urgency.ANSWER, partial(_reply, image, str(model)))
        except SkinModelsError as error:
            raise gr.Error(str(error), print_exception=False) from None

    gr.api(analyse, api_name="analyse")


def _reply(upload: object, model: str) -> dict[str, Any]:
    # Gradio hands over the request's own JSON, whatever the annotations say.
    pixels = take_upload(str(upload.get("path")) if isinstance(upload, dict) else "")
    # By id only: a visitor must not be able to name a folder on the server.
    reply, views = _answer(pixels, shared_trained(architecture(model).about.id))
    veil = unseen_veil(pixels)
    return reply | {
        "model": model,
        "image": photo_address(pixels),
        "unseen": veil and png_address(veil),
        "views": {view.key: _describe(view, pixels) for view in views},
    }


def _answer(pixels: Pixels, trained: Trained) -> tuple[dict[str, Any], list[View]]:
    try:
        analysis = Analysis(Specimen(pixels), trained)
    except NotDermoscopyError as refusal:
        reply = dict.fromkeys(("probabilities", "top", "differential", "malignancy", "heat"))
        reply |= {"status": "not_dermoscopy", "notices": [str(refusal)], "cautions": []}
        return reply, image_views(pixels, levels=(DEFAULT_LEVEL,))
    found, heat = analysis.malignancy, analysis.heat_shares()
    alert = {"raised": found and found.raised, "text": " ".join(wording.malignancy(analysis))}
    return {
        "status": "ok",
        "notices": analysis.notices,
        "probabilities": analysis.probabilities,
        "top": analysis.top,
        "differential": analysis.differential,
        "malignancy": found and asdict(found) | alert,
        "heat": heat and asdict(heat) | {"text": wording.heat_note(heat)},
        "cautions": wording.cautions(analysis.model.classes),
    }, analysis.views(levels=(DEFAULT_LEVEL,))


def _describe(view: View, image: Pixels) -> dict[str, Any]:
    pictures = (draw(panel, image) for panel in view.panels)
    return {
        "title": view.title,
        "reading": view.reading,
        "pictures": [
            {
                "label": picture.label,
                "note": picture.note,
                "base": picture.base and png_address(picture.base),
                "heat": picture.heat and png_address(picture.heat),
            }
            for picture in pictures
        ],
        "bars": view.bars,
        "figures": view.figures,
        "curve": view.curve and {"x": view.curve.x.tolist(), "y": view.curve.y.tolist()},
    }

"""The Analyse tab."""

import html
import time
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import gradio as gr
import numpy as np
from pydantic import BaseModel

from skin_models.analysis.result import Analysis
from skin_models.analysis.transforms import spectrum_views, wavelet_view
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import ImageError, SkinModelsError, WeightsError
from skin_models.imaging.reading import Pixels, check_file_size
from skin_models.imaging.wavelets import LEVELS, WAVELETS
from skin_models.models.registry import MODELS
from skin_models.models.weights import read_card, shared_trained, shipped_models
from skin_models.render.markup import markup
from skin_models.ui.uploads import MAX_BYTES, take_upload

DEFAULT_LEVEL = 2
IMAGE_KEPT_SECONDS = 3600


class Upload(BaseModel):
    """What the drop zone reports. It has no location if the file did not reach the server."""

    name: str
    size: int
    location: str | None = None

    def pixels(self) -> Pixels:
        check_file_size(self.size, self.name)
        if self.location is None:
            raise ImageError(f"{self.name} could not be uploaded: try again.")
        return take_upload(self.location, self.name)


@dataclass(frozen=True)
class Shown:
    """What one visitor's page shows, so that only the parts that changed are made again."""

    upload: str = ""
    model: str = ""
    wavelet: tuple[str, int] | None = None
    image: Pixels | None = field(default=None, repr=False)
    problem: str = ""


def refresh(
    upload: str, model: str, wavelet: str, level: int, shown: Shown
) -> tuple[Shown, dict[str, str]]:
    """The new state, and the HTML of each part of the page that must change."""
    image, problem = shown.image, shown.problem
    parts: dict[str, str] = {}
    new_image = upload != shown.upload
    if new_image:
        try:
            image, problem = Upload.model_validate_json(upload).pixels(), ""
        except ImageError as error:
            image, problem = None, str(error)
        parts |= _image_parts(image)
    if new_image or (wavelet, level) != shown.wavelet:
        views = [] if image is None else [wavelet_view(image, wavelet, level)]
        parts["wavelets"] = markup("views", views=views, image=image)
    if new_image or model != shown.model:
        parts |= _model_parts(image, model, problem)
        # The page stops waiting when the answer changes, so the same answer twice must differ.
        parts["answer"] += f"<!-- {time.monotonic_ns()} -->"
    return Shown(upload, model, (wavelet, level), image, problem), parts


def _image_parts(image: Pixels | None) -> dict[str, str]:
    if image is None:
        return {"photo": "", "spectrum": ""}
    magnitude, phase = spectrum_views(image)
    return {
        "photo": markup("photo", image=image),
        "spectrum": markup("spectrum", magnitude=magnitude, phase=phase, image=image),
    }


def _model_parts(image: Pixels | None, model: str, problem: str) -> dict[str, str]:
    parts = {"layers": "", "own": "", "card": _card(model)}
    if image is None:
        return parts | {"answer": markup("welcome", problem=problem)}
    try:
        analysis = Analysis(image, shared_trained(model))
    except SkinModelsError as error:
        return parts | {"answer": markup("welcome", problem=str(error))}
    return parts | {
        "answer": markup("answer", analysis=analysis),
        "layers": markup("views", views=[analysis.layer_view()], image=image),
        "own": markup("views", views=analysis.own_views(), image=image),
    }


def _card(model: str) -> str:
    try:
        return markup("card", card=read_card(model), title=MODELS[model].about.title)
    except WeightsError:
        return ""  # The sentence appears in place of the answer.


def warm_up() -> None:
    """Load every model and compile the templates before the first visitor needs them."""
    ramp = np.indices((48, 64, 3), np.uint8).sum(0, dtype=np.uint8)
    _image_parts(ramp)
    for model in shipped_models():
        _model_parts(ramp, model, problem="")


def static(name: str) -> str:
    return files("skin_models.ui").joinpath("static", name).read_text(encoding="utf-8")


def _part(name: str, value: str = "", script: str | None = None) -> gr.HTML:
    return gr.HTML(value, elem_id=name, js_on_load=script, apply_default_css=False)


def build(destination: str) -> None:
    """Lay out the tab. `destination` says where an uploaded image goes."""
    with gr.Row(elem_id="first-screen"):
        with gr.Column(elem_id="inputs", scale=0, min_width=290):
            _part("destination", f"<p>{html.escape(destination)}</p>")
            parts = {"photo": _part("photo")}
            upload = gr.HTML(
                "",
                html_template=static("drop-zone.html"),
                js_on_load=static("drop-zone.js"),
                apply_default_css=False,
                elem_id="upload",
                max_bytes=MAX_BYTES,
            )
            choices = [(MODELS[id_].about.title, id_) for id_ in shipped_models()]
            model = gr.Radio(choices, value=DEFAULT_MODEL, label="Model", elem_id="model")
        with gr.Column(scale=1, min_width=290):
            parts["answer"] = _part("answer", markup("welcome", problem=""), static("answer.js"))
    parts |= {name: _part(name) for name in ("layers", "wavelets")}
    with gr.Row(elem_id="wavelet-controls"):
        level = gr.Radio(LEVELS, value=DEFAULT_LEVEL, label="Wavelet level", elem_id="level")
        with gr.Accordion("Other wavelets", open=False):
            names = [(name, key) for key, name in WAVELETS.items()]
            wavelet = gr.Radio(names, value="haar", label="Wavelet", show_label=False)
    parts |= {name: _part(name) for name in ("spectrum", "own")}
    parts["card"] = _part("card", _card(DEFAULT_MODEL))
    shown = gr.State(Shown(), time_to_live=IMAGE_KEPT_SECONDS)

    def update(upload: str, model: str, wavelet: str, level: int, before: Shown) -> dict[Any, Any]:
        after, changed = refresh(upload or "", model, wavelet, level, before)
        return {shown: after} | {parts[name]: content for name, content in changed.items()}

    # One listener, run once at a time per visitor: no slow reply can overwrite a newer one.
    gr.on(
        [upload.change, model.change, wavelet.change, level.change],
        update,
        [upload, model, wavelet, level, shown],
        [shown, *parts.values()],
        trigger_mode="always_last",
        show_progress="hidden",
        api_visibility="private",
        concurrency_id="analyse",
    )

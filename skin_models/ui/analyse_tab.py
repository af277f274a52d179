"""The Analyse tab's layout."""

import html
from functools import partial
from typing import Any, cast

import gradio as gr
from fastapi import Request

from skin_models.analysis.case_mix import EQUAL, HAM10000
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.defaults import DEFAULT_MODEL
from skin_models.errors import BusyError
from skin_models.imaging.wavelets import LEVELS, WAVELETS
from skin_models.models.registry import ON_OFFER
from skin_models.render.markup import markup
from skin_models.runs.store import all_runs
from skin_models.ui.asked import DEFAULT_LEVEL, Asked
from skin_models.ui.components import panel, part, static
from skin_models.ui.first_screen import Shown, Upload, no_answer, refresh, stamped
from skin_models.ui.site import Site
from skin_models.ui.uploads import MAX_BYTES
from skin_models.ui.visit import RUN
from skin_models.ui.workroom import Urgency

IMAGE_KEPT_SECONDS = 1800
MOST_RUNS_OFFERED = 4  # The Train tab can bring any other.
OWN = "own"
OF_THE_MODEL = "image model force"
SHIPPED_CHOICES = [(kind.about.title, model) for model, kind in ON_OFFER.items()]


def model_menu(wanted: str, choose: bool = False) -> dict[str, Any]:
    """The menu with today's runs. It leaves the choice alone, which may have changed meanwhile,
    unless it is to `choose` or the run is gone."""
    runs = [(f"Run: {run.record.name}", RUN + run.id) for run in all_runs() if run.card]
    offered = [run for n, run in enumerate(runs) if n < MOST_RUNS_OFFERED or run[1] == wanted]
    choices = SHIPPED_CHOICES + offered
    if wanted not in (value for _, value in choices):
        return gr.update(choices=choices, value=DEFAULT_MODEL)
    return gr.update(choices=choices, value=wanted) if choose else gr.update(choices=choices)


def build(site: Site, problem: gr.HTML) -> gr.Radio:
    """Lay out the tab, and return its choice of model. `problem` repeats, for another tab, why a
    file could not be read."""
    panel("batch", on="model mix")
    with gr.Row(elem_id="first-screen"):
        with gr.Column(elem_id="inputs", scale=0, min_width=290):
            part("destination", f"<p>{html.escape(site.access.destination)}</p>")
            parts = {"photo": part("photo"), "problem": problem}
            upload = gr.HTML(
                "",
                html_template=static("drop-zone.html"),
                js_on_load=static("drop-zone.js", "crop.js", "batch.js"),
                apply_default_css=False,
                elem_id="upload",
                max_bytes=MAX_BYTES,
            )
            model = gr.Radio(SHIPPED_CHOICES, value=DEFAULT_MODEL, label="Model", elem_id="model")
        with gr.Column(scale=1, min_width=290, elem_id="outputs"):
            parts["answer"] = part("answer", markup("welcome", problem=""), static("answer.js"))
            part("takeaways", markup("takeaways"))
            mix, amounts = _case_mix_controls()
            panel("examples", "cases/examples", on="library")
    parts["asked"] = part("asked", script=static("asked.js"))
    wavelet, level, width = _views()
    shown = gr.State(Shown(), time_to_live=IMAGE_KEPT_SECONDS)
    controls: tuple[Any, ...] = (upload, model, mix, *amounts.values(), wavelet, level, width)

    async def update(given: dict[Any, Any], request: gr.Request) -> dict[Any, Any]:
        own_mix = ",".join(f"{label}={given[amount] or 0}" for label, amount in amounts.items())
        asked = Asked(
            model=given[model],
            mix=own_mix if given[mix] == OWN else given[mix],
            wavelet=given[wavelet],
            level=given[level],
            width=given[width] or 0,
        )
        sent = Upload.model_validate_json(given[upload] or "{}")
        if sent.case and not site.access.may_visit(cast(Request, request)):
            sent = Upload(turn=sent.turn, name="That case")
        try:
            job = partial(refresh, sent, asked, given[shown], site.shelf)
            after, changed = await site.workroom.do(Urgency.ANSWER, job)
        except BusyError as error:
            return {parts["answer"]: stamped(no_answer(error))}
        cleared = {width: 0} if given[width] and not after.asked.width else {}
        return {shown: after} | cleared | {parts[name]: text for name, text in changed.items()}

    # One listener, run once at a time per visitor: no slow reply can overwrite a newer one.
    gr.on(
        [control.change for control in controls],
        update,
        {*controls, shown},
        [shown, width, *parts.values()],
        trigger_mode="always_last",
        show_progress="hidden",
        api_visibility="private",
    )
    return model


def _views() -> tuple[gr.Radio, gr.Radio, gr.Number]:
    panel("deletion-view", on=OF_THE_MODEL)
    panel("layers", "analysis/layers?{asked}", OF_THE_MODEL)
    panel("wavelets", "analysis/wavelets?{asked}", "image wavelet level")
    with gr.Row(elem_id="wavelet-controls", elem_classes="view-controls"):
        level = gr.Radio(LEVELS, value=DEFAULT_LEVEL, label="Wavelet level", elem_id="level")
        with gr.Accordion("Other wavelets", open=False):
            names = [(name, key) for key, name in WAVELETS.items()]
            wavelet = gr.Radio(names, value="haar", label="Wavelet", show_label=False)
    panel("spectrum", "analysis/spectrum?{asked}", "image")
    panel("own", "analysis/own?{asked}", OF_THE_MODEL)
    panel("measurements", "analysis/measurements?{asked}", f"{OF_THE_MODEL} width")
    with gr.Row(elem_id="scale", elem_classes="view-controls"):
        width = gr.Number(
            0,
            label="Scale: the image's width in millimetres",
            info=(
                "As it is shown above, after any crop or black margin was cut off: from a ruler in "
                "it, or your dermatoscope's field of view. 0: not known."
            ),
        )
    panel("similar", "cases/similar?{asked}", "image force library", lazy=True)
    panel("card", "analysis/card?{asked}", "model")
    return wavelet, level, width


def _case_mix_controls() -> tuple[gr.Radio, dict[str, gr.Number]]:
    with gr.Column(elem_id="case-mix"):
        mix = gr.Radio(
            [("Equally common", EQUAL), ("HAM10000's mix", HAM10000), ("My own mix", OWN)],
            value=EQUAL,
            label="Case mix",
            info="How common each diagnosis is before the image is seen. Two thirds of HAM10000 "
            "are nevi. For your own mix, give counts or percentages above 0.",
        )
        with gr.Row(elem_id="own-mix"):
            amounts = {
                label: gr.Number(10, label=name, min_width=200)
                for label, name in FULL_NAMES.items()
            }
    return mix, amounts

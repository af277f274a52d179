"""The Analyse tab's layout."""

import html
from typing import Any

import gradio as gr

from skin_models.analysis.case_mix import EQUAL, HAM10000
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.defaults import DEFAULT_MODEL
from skin_models.imaging.wavelets import LEVELS, WAVELETS
from skin_models.models.registry import ON_OFFER
from skin_models.render.markup import markup
from skin_models.ui.components import part, static
from skin_models.ui.uploads import MAX_BYTES
from skin_models.ui.visit import DEFAULT_LEVEL, Choices, Shown, Upload, card_part, refresh

IMAGE_KEPT_SECONDS = 3600
OWN = "own"


def build(destination: str) -> gr.State:
    """Lay out the tab, and return its `Shown`. `destination` says where an uploaded image goes."""
    with gr.Row(elem_id="first-screen"):
        with gr.Column(elem_id="inputs", scale=0, min_width=290):
            part("destination", f"<p>{html.escape(destination)}</p>")
            parts = {"photo": part("photo")}
            upload = gr.HTML(
                "",
                html_template=static("drop-zone.html"),
                js_on_load=static("drop-zone.js"),
                apply_default_css=False,
                elem_id="upload",
                max_bytes=MAX_BYTES,
            )
            choices = [(kind.about.title, id_) for id_, kind in ON_OFFER.items()]
            model = gr.Radio(choices, value=DEFAULT_MODEL, label="Model", elem_id="model")
        with gr.Column(scale=1, min_width=290, elem_id="outputs"):
            parts["answer"] = part("answer", markup("welcome", problem=""), static("answer.js"))
            mix, amounts = _case_mix_controls()
    parts["deletion"] = part("deletion", script=static("deletion.js"))
    parts |= {name: part(name) for name in ("layers", "wavelets")}
    with gr.Row(elem_id="wavelet-controls", elem_classes="view-controls"):
        level = gr.Radio(LEVELS, value=DEFAULT_LEVEL, label="Wavelet level", elem_id="level")
        with gr.Accordion("Other wavelets", open=False):
            names = [(name, key) for key, name in WAVELETS.items()]
            wavelet = gr.Radio(names, value="haar", label="Wavelet", show_label=False)
    parts |= {name: part(name) for name in ("spectrum", "own", "measurements")}
    with gr.Row(elem_id="scale", elem_classes="view-controls"):
        width = gr.Number(
            0,
            label="Scale: the image's width in millimetres",
            info="From a ruler in the picture, or your dermatoscope's field of view. 0: not known.",
        )
    parts["card"] = part("card", card_part(DEFAULT_MODEL))
    shown = gr.State(Shown(), time_to_live=IMAGE_KEPT_SECONDS)
    controls: tuple[Any, ...] = (upload, model, mix, *amounts.values(), wavelet, level, width)

    def update(given: dict[Any, Any]) -> dict[Any, Any]:
        own_mix = {label: given[amount] or 0 for label, amount in amounts.items()}
        after, changed = refresh(
            Choices(
                Upload.model_validate_json(given[upload]) if given[upload] else Choices.upload,
                given[model],
                own_mix if given[mix] == OWN else given[mix],
                (given[wavelet], given[level]),
                given[width] or None,
            ),
            given[shown],
        )
        cleared = {width: 0} if "photo" in changed and given[width] else {}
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
        concurrency_id="analyse",
    )
    return shown


def _case_mix_controls() -> tuple[gr.Radio, dict[str, gr.Number]]:
    with gr.Column(elem_id="case-mix"):
        mix = gr.Radio(
            [("Equally common", EQUAL), ("HAM10000's mix", HAM10000), ("My own mix", OWN)],
            value=EQUAL,
            label="Case mix",
            info="How common each diagnosis is before the image is seen. Two thirds of HAM10000 "
            "are nevi. For your own mix, give counts or percentages.",
        )
        with gr.Row(elem_id="own-mix"):
            amounts = {
                label: gr.Number(10, label=name, min_width=200)
                for label, name in FULL_NAMES.items()
            }
    return mix, amounts

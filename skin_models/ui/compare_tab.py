"""The Compare tab: every model on the Analyse tab's image."""

import html
from collections.abc import Iterator
from functools import partial
from typing import Any

import gradio as gr

from skin_models.analysis.result import Analysis
from skin_models.errors import SkinModelsError
from skin_models.models.registry import MODELS, ON_OFFER
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.ui.components import part
from skin_models.ui.visit import Shown, no_answer

CHOOSER = '<button type="button" class="chooser">Choose an image</button>'


def comparisons(shown: Shown) -> Iterator[str]:
    """The tab's HTML, again as each model finishes."""
    if not (specimen := shown.specimen):
        yield markup("compare_welcome", problem=shown.problem)
        return
    analyse = partial(
        Analysis, specimen, force=shown.choices.upload.force, case_mix=shown.choices.case_mix
    )
    columns = {
        model: markup("vote", about=kind.about, analysis=None) for model, kind in ON_OFFER.items()
    }
    done: dict[str, Analysis] = {}
    try:
        for model, kind in ON_OFFER.items():
            trained = shared_trained(model)
            done[model] = analyse(
                trained, members=[done[one.card.model] for one in trained.members]
            )
            columns[model] = markup("vote", about=kind.about, analysis=done[model])
            finished = list(done.values())
            yield markup("compare", columns=columns, finished=finished, voters=len(MODELS))
    except SkinModelsError as error:
        yield no_answer(error)


def build(destination: str, shown: gr.State, tabs: gr.Tabs, tab: gr.Tab) -> None:
    part("compare-chooser", f"{CHOOSER}<p>{html.escape(destination)}</p>")
    result = part("compare", markup("compare_welcome", problem=""))
    is_open = gr.State(False)
    private: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}

    def note_tab(event: gr.SelectData) -> bool:
        return bool(event.value == tab.label)

    def compare(shown: Shown, is_open: bool) -> Iterator[str]:
        # A closed tab is emptied, so that it never opens on the previous image's answers.
        yield from comparisons(shown) if is_open else [""]

    tabs.select(note_tab, None, is_open, trigger_mode="always_last", **private)
    gr.on(
        [is_open.change, shown.change],
        compare,
        [shown, is_open],
        result,
        trigger_mode="always_last",
        concurrency_id="analyse",
        **private,
    )

"""The page: its tabs, its look and its endpoint."""

import html
import json
from typing import Any

import gradio as gr

from skin_models.ui import analyse_tab, api
from skin_models.ui.components import panel, part, static
from skin_models.ui.site import Site
from skin_models.ui.visit import RUN

UNCLAIMED_UPLOAD_SECONDS = 300
MASTHEAD = (
    '<header><h1>Skin Models</h1><p>A dermoscopy lab for teaching</p><div class="panel" '
    'data-load="sign-in" data-on="teacher"></div></header>'
)
CHOOSER = '<button type="button" class="chooser">Choose an image</button>'
OF_THE_LIBRARY = "library teacher"
LESSONS = {
    "Quiz": ("quiz-panel", "quiz", "library sets"),
    "Class round": ("round-panel", "round", f"{OF_THE_LIBRARY} sets round"),
    "What if": ("what-if-panel", "what-if?{asked}", "image force model mix deleted"),
    "Cases": ("cases-panel", "cases", OF_THE_LIBRARY),
    "Guide": ("guide-panel", "cases/guide", "library"),
}


def build_page(site: Site) -> gr.Blocks:
    with gr.Blocks(
        title="Skin Models",
        analytics_enabled=False,
        delete_cache=(60, UNCLAIMED_UPLOAD_SECONDS),
        fill_width=True,
    ) as page:
        part("masthead", MASTHEAD)
        problem = gr.HTML(elem_id="compare-problem", apply_default_css=False, render=False)
        with gr.Tabs(elem_id="tabs") as tabs:
            with gr.Tab("Analyse", id="analyse") as analyse:
                model = analyse_tab.build(site, problem)
            with gr.Tab("Compare"):
                where = html.escape(site.access.destination)
                part("compare-chooser", f"{CHOOSER}<p>{where}</p>")
                problem.render()
                panel("compare", "compare?{asked}", "image force mix")
            with gr.Tab("Learn"), gr.Tabs(elem_id="lessons"):
                for title, lesson in LESSONS.items():
                    with gr.Tab(title):
                        panel(*lesson)
            with gr.Tab("Train"):
                panel("train-panel", "train", f"{OF_THE_LIBRARY} permission")
            with gr.Tab("Evidence"):
                panel("evidence-panel", "evidence", "library")
        jump = part("jump", script=static("jump.js"))

        def open_analyse(request: str, chosen: str) -> tuple[gr.Tabs, dict[str, Any]]:
            run = json.loads(request).get("run")
            menu = analyse_tab.model_menu(RUN + run if run else chosen, choose=True)
            return gr.Tabs(selected="analyse"), menu

        private: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
        jump.change(open_analyse, [jump, model], [tabs, model], **private)
        gr.on([page.load, analyse.select], analyse_tab.model_menu, model, model, **private)
        api.add_endpoint(site)
    # The workroom does the limiting, and says so politely.
    return page.queue(api_open=False, max_size=500, default_concurrency_limit=None)


def theme() -> gr.themes.Base:
    # System fonts only: Gradio's other themes fetch theirs from Google.
    return gr.themes.Base(
        primary_hue="teal",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in ("Inter", "system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
    )

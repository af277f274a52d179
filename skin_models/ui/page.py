"""The page: its tabs, its look and its endpoint."""

import gradio as gr

from skin_models.ui import analyse_tab, api, compare_tab

UNCLAIMED_UPLOAD_SECONDS = 300
MASTHEAD = "<header><h1>Skin Models</h1><p>A dermoscopy lab for teaching</p></header>"


def build_page(destination: str) -> gr.Blocks:
    with gr.Blocks(
        title="Skin Models",
        analytics_enabled=False,
        delete_cache=(60, UNCLAIMED_UPLOAD_SECONDS),
        fill_width=True,
    ) as page:
        gr.HTML(MASTHEAD, elem_id="masthead", js_on_load=None, apply_default_css=False)
        with gr.Tabs(elem_id="tabs") as tabs:
            with gr.Tab("Analyse"):
                shown = analyse_tab.build(destination)
            with gr.Tab("Compare") as tab:
                compare_tab.build(destination, shown, tabs, tab)
        api.add_endpoint()
    return page.queue(api_open=False, max_size=100, default_concurrency_limit=4)


def theme() -> gr.themes.Base:
    # System fonts only: Gradio's other themes fetch theirs from Google.
    return gr.themes.Base(
        primary_hue="teal",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in ("Inter", "system-ui", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "monospace")],
    )

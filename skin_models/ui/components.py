"""What the tabs are built from."""

from importlib.resources import files

import gradio as gr


def static(name: str) -> str:
    return files("skin_models.ui").joinpath("static", name).read_text(encoding="utf-8")


def part(name: str, value: str = "", script: str | None = None) -> gr.HTML:
    return gr.HTML(value, elem_id=name, js_on_load=script, apply_default_css=False)

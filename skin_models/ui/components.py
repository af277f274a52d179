"""What the tabs are built from."""

from functools import cache
from importlib.resources import files

import gradio as gr


@cache
def static(*names: str) -> str:
    folder = files("skin_models.ui") / "static"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def panel_styles() -> str:
    """Nested under an id's worth of specificity, so that they outrank Gradio's resets.

    They bypass Gradio's `css`, which rewrites selectors and splits them at the commas of :is().
    """
    return f"html:not(#none) {{ {static('panels.css', 'classroom.css')} }}"


def part(name: str, value: str = "", script: str | None = None) -> gr.HTML:
    return gr.HTML(value, elem_id=name, js_on_load=script, apply_default_css=False)


def panel(name: str, address: str = "", on: str = "", lazy: bool = False) -> None:
    """A part that fetches its own HTML from `routes` once it shows, as static/panels.js explains.

    It does so again whenever one of the things named in `on` changes.
    """
    attributes = f'id="{name}" class="panel" data-on="{on}"' + " data-lazy" * lazy
    attributes += f' data-load="{address}"' if address else ""
    part(f"{name}-part", f"<div {attributes}></div>")

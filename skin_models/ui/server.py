"""Starting the server, with each of Gradio's settings chosen for patient images."""

import os
import signal
import threading
from contextlib import closing, suppress
from pathlib import Path

from fastapi import Depends
from starlette.routing import Mount, Route

from skin_models.data import examples
from skin_models.data.synthetic import DRAWN
from skin_models.errors import SkinModelsError
from skin_models.models.registry import MODELS
from skin_models.models.weights import shared_trained
from skin_models.render.markup import markup
from skin_models.runs.uploaded import sweep_datasets
from skin_models.ui.access import EVERYWHERE, Access, network_address, on_a_space
from skin_models.ui.components import panel_styles, static
from skin_models.ui.guard import guard
from skin_models.ui.page import build_page, theme
from skin_models.ui.routes import build_routes
from skin_models.ui.site import Site
from skin_models.ui.uploads import MAX_BYTES, private_upload_folder, receive_upload


def launch(host: str | None = None, port: int | None = None, cases: Path | None = None) -> None:
    """Serve the page until interrupted."""
    host = host or ("0.0.0.0" if on_a_space() else "127.0.0.1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _satisfy_zero_gpu()
    with private_upload_folder(), closing(Site(Access(host))) as site:
        sweep_datasets()
        if library := cases or examples.downloaded(examples.CASES):
            site.shelf.open(library)
        page, scripts = build_page(site), static("panels.js", "classroom.js")
        try:
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                pwa=False,
                run_history=False,
                enable_monitoring=False,
                max_file_size=MAX_BYTES,
                state_session_capacity=200,
                footer_links=[],
                theme=theme(),
                css=static("page.css"),
                head=f"<style>{panel_styles()}</style><script>{scripts}</script>",
                app_kwargs={
                    "routes": [
                        Route("/gradio_api/upload", receive_upload, methods=["POST"]),
                        Mount("/lab", build_routes(site)),
                    ],
                    "dependencies": [Depends(guard)],
                },
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError:
            raise SkinModelsError(
                f"Cannot listen on {host}, port {port or 7860}: choose another --port or --host."
            ) from None
        print(f"Skin Models is at {address} (Ctrl+C stops it)", flush=True)
        if host in EVERYWHERE and not on_a_space():
            print(f"Students can join at http://{network_address()}:{page.server_port}", flush=True)
        if site.access.invented:
            print(f"The teacher's password is {site.access.password}", flush=True)
        threading.Thread(target=_warm_up, args=(site,), daemon=True).start()
        page.block_thread()


def _satisfy_zero_gpu() -> None:
    """ZeroGPU starts only a Space that declares a GPU function. This app never calls one: waiting
    for a GPU would take longer than its answers do, and would spend the visitor's quota."""
    if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
        import spaces

        spaces.GPU(_satisfy_zero_gpu)


def _warm_up(site: Site) -> None:
    """Load every model, start its engine and compile the templates before a visitor needs them."""
    visits = [site.shelf.visit(name) for name in list(DRAWN)[:2]]
    for model in MODELS:
        for visit in visits:
            with suppress(SkinModelsError):  # The page says it, in place of the answer.
                _ = visit.specimen.looks
                markup("answer", analysis=visit.analysis(shared_trained(model)))

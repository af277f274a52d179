"""Starting the server, with each of Gradio's settings chosen for patient images."""

import os
import signal
import socket
import threading

from fastapi import Depends
from starlette.routing import Route

from skin_models.errors import SkinModelsError
from skin_models.ui.components import static
from skin_models.ui.guard import guard
from skin_models.ui.page import build_page, theme
from skin_models.ui.uploads import MAX_BYTES, private_upload_folder, receive_upload
from skin_models.ui.visit import warm_up

LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")


def destination(host: str) -> str:
    """Where an uploaded image goes, in the words shown above the upload."""
    if space := os.environ.get("SPACE_HOST"):
        return f"Your image goes to {space}, at Hugging Face. Do not upload patient images."
    if host in LOOPBACK:
        return "Your image stays on this computer."
    return f"Your image goes to the computer “{socket.gethostname()}”."


def launch(host: str | None = None, port: int | None = None) -> None:
    """Serve the page until interrupted."""
    host = host or ("0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with private_upload_folder():
        page = build_page(destination(host))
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
                app_kwargs={
                    "routes": [Route("/gradio_api/upload", receive_upload, methods=["POST"])],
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
        threading.Thread(target=warm_up, daemon=True).start()
        page.block_thread()

"""What the routes ask for, and how they reply."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Body, Depends, Header, Query, Request
from gradio.utils import get_upload_folder
from starlette.requests import ClientDisconnect
from starlette.responses import HTMLResponse, Response

from skin_models.errors import SkinModelsError
from skin_models.models.registry import MODELS
from skin_models.ui.asked import Asked
from skin_models.ui.shelf import Shelf
from skin_models.ui.site import Site

MOST_ZIP_GIGABYTES = 10
MOST_ZIP_BYTES = MOST_ZIP_GIGABYTES << 30
MODEL_MENU = [(model, kind.about.title) for model, kind in MODELS.items()]


class NotAllowedError(SkinModelsError):
    pass


async def _site(request: Request) -> Site:
    return request.app.state.site


Here = Annotated[Site, Depends(_site)]


async def _is_teacher(site: Here, request: Request) -> bool:
    return site.access.is_teacher(request)


IsTeacher = Annotated[bool, Depends(_is_teacher)]


async def _require_teacher(teacher: IsTeacher) -> None:
    if not teacher:
        raise NotAllowedError("This needs the teacher's password.")


async def _require_welcome(site: Here, request: Request) -> None:
    if not site.access.may_visit(request):
        raise NotAllowedError("To share the app under this address, set SKIN_MODELS_PASSWORD.")


async def _shelf(site: Here) -> Shelf:
    return site.shelf


TEACHER, WELCOME = [Depends(_require_teacher)], [Depends(_require_welcome)]
Cases = Annotated[Shelf, Depends(_shelf)]
Choices = Annotated[Asked, Query()]
Fields = Annotated[dict[str, str], Body()]
Visitor = Annotated[str, Header(alias="x-visitor", min_length=1, max_length=64)]


def changed(*things: str, html: str | None = None) -> Response:
    """Tells the page to fetch again every panel that depends on these things."""
    headers = {"X-Changed": " ".join(things)}
    return Response(None, 204, headers) if html is None else HTMLResponse(html, headers=headers)


def attachment(content: bytes | str, name: str, kind: str) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return Response(content, headers=headers, media_type=kind)


@asynccontextmanager
async def received_zip(request: Request) -> AsyncIterator[Path]:
    if int(request.headers["content-length"]) > MOST_ZIP_BYTES:
        raise SkinModelsError(
            f"A zip can be up to {MOST_ZIP_GIGABYTES} GB: give its folder instead."
        )
    with tempfile.TemporaryDirectory(dir=get_upload_folder()) as folder:
        with (path := Path(folder, "upload.zip")).open("wb") as file:
            try:
                async for chunk in request.stream():
                    file.write(chunk)
            except ClientDisconnect:
                raise SkinModelsError("The upload was cut off.") from None
        yield path

"""The parts of the page that it fetches as HTML, under /lab. They are no public interface."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skin_models.errors import BusyError, SkinModelsError
from skin_models.ui.routes import (
    analysis,
    cases,
    compare,
    evidence,
    quiz,
    rounds,
    runs,
    sets,
    sign_in,
    train,
    what_if,
)
from skin_models.ui.routes.common import NotAllowedError
from skin_models.ui.site import Site

MOST_FORM_BYTES = 2**20
UPLOADS = ("/train/dataset/zip", "/train/runs/import")  # These check the teacher before reading.
_STATUSES: dict[type[Exception], int] = {NotAllowedError: 403, BusyError: 503}


def build_routes(site: Site) -> ASGIApp:
    app = FastAPI(openapi_url=None, default_response_class=HTMLResponse)
    app.state.site = site
    for tab in (
        sign_in,
        analysis,
        compare,
        cases,
        sets,
        quiz,
        rounds,
        what_if,
        train,
        runs,
        evidence,
    ):
        app.include_router(tab.router)
    for kind in (SkinModelsError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _as_a_sentence)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(scope) if scope.get("method") == "POST" else None
        await (refusal or app)(scope, receive, send)

    return guarded


def _refusal(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    # Another site's form cannot set a header, and its scripts would need this server's consent.
    if "x-visitor" not in headers:
        return PlainTextResponse("This address serves the app's own page.", 403)
    length = headers.get("content-length", "")
    if not length.isdecimal() or (
        int(length) > MOST_FORM_BYTES and not scope["path"].endswith(UPLOADS)
    ):
        return PlainTextResponse("That is more than this page ever sends.", 413)
    return None


def _as_a_sentence(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        field = error.errors()[0]["loc"][-1]
        return PlainTextResponse(f"The value of “{field}” cannot be used.", 400)
    if isinstance(error, OSError):
        return PlainTextResponse(f"A file could not be read or written: {error.strerror}.", 500)
    return PlainTextResponse(str(error), _STATUSES.get(type(error), 400))

"""Uploads are patient data: each gets a private folder, and is deleted as soon as it is decoded."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from gradio.route_utils import upload_fn
from gradio.utils import get_upload_folder
from python_multipart.exceptions import FormParserError
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from skin_models.errors import ImageError
from skin_models.files import cache_folder, sweep
from skin_models.imaging.reading import MAX_MEGABYTES, Crop, Pixels, read_image

MAX_BYTES = MAX_MEGABYTES * 2**20


@contextmanager
def private_upload_folder() -> Iterator[Path]:
    """Point Gradio at a folder of this server's own, after sweeping those that crashes left."""
    sweep(root := cache_folder("uploads"))
    folder = root / secrets.token_hex(8)
    try:
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir()
            os.environ["GRADIO_TEMP_DIR"] = str(folder)
            yield folder
    finally:
        sweep(root)


async def receive_upload(request: Request) -> Response:
    """Gradio's upload route, with an unguessable folder for each request.

    Gradio names the folder after the content, so when a class uploads one handout, the first
    analysis would delete everybody's copy.
    """
    folder = Path(get_upload_folder(), secrets.token_hex(16))
    try:
        paths, _, _ = await upload_fn(request, str(folder), MAX_BYTES, upload_id=None)
    except (MultiPartException, FormParserError, ClientDisconnect, OSError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        if "maximum allowed size" in str(error):
            return PlainTextResponse(f"The file is larger than {MAX_MEGABYTES} MB.", 413)
        return PlainTextResponse("The upload failed.", 400)
    request.app.get_blocks().upload_file_set.update(paths)  # For `delete_cache`, if never claimed.
    return JSONResponse(paths)


def upload_folder_of(path: str) -> Path | None:
    """The folder that `receive_upload` made for a file, or None if the path is not an upload's."""
    parents = Path(os.path.realpath(path.replace("\0", ""))).parents
    return parents[1] if len(parents) > 2 and parents[2] == Path(get_upload_folder()) else None


def take_upload(path: str, name: str | None = None, crop: Crop | None = None) -> Pixels:
    folder = upload_folder_of(path)
    if folder is None or not os.path.isfile(path):
        raise ImageError("That upload is no longer here: add the image again.")
    try:
        return read_image(path, name, crop)
    finally:
        shutil.rmtree(folder, ignore_errors=True)

"""Downloading example cases: fixed lists of HAM10000 test images, from the ISIC Archive."""

import csv
import io
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx

from skin_models.data import isic_archive
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.data.tables import heading
from skin_models.errors import DownloadError
from skin_models.files import cache_folder, write_atomically

ARCHIVE = "https://api.isic-archive.com/api/v2/"
CASES, TRAINING = "cases", "training"
TABLE = "metadata.csv"  # written last, so that a broken download is no library
TIMEOUT = httpx.Timeout(15, connect=3)
PAUSES: tuple[float, ...] = (1, 3, 9)  # before each further try
PASSING_FAULTS = (429, 500, 502, 503, 504)
IDS_PER_QUERY = 40
_FACTS = ("lesion_id", "age_approx", "sex", "anatom_site_general", "diagnosis_confirm_type")


def example_ids(name: str) -> list[str]:
    return json.loads(files(__package__).joinpath("examples.json").read_bytes())[name]


def example_folder(name: str) -> Path:
    return cache_folder("examples") / f"example-{name}"


def downloaded(name: str) -> Path | None:
    folder = example_folder(name)
    return folder if (folder / TABLE).exists() and any(folder.glob("*.jpg")) else None


def download(name: str, advanced: Callable[[float], None]) -> Path:
    """It fetches only the images that are not there yet."""
    folder, ids = example_folder(name), example_ids(name)
    if downloaded(name) and all((folder / f"{one}.jpg").exists() for one in ids):
        return folder
    folder.mkdir(exist_ok=True)
    address = os.environ.get("SKIN_MODELS_ISIC_ARCHIVE", ARCHIVE)
    with httpx.Client(base_url=address, timeout=TIMEOUT, follow_redirects=True) as client:
        try:
            records = [record for record in _records(client, ids) if record["isic_id"] in ids]
            if not records:
                raise DownloadError("The ISIC Archive no longer lists these images.")
            with ThreadPoolExecutor(4) as pool:
                for done, _ in enumerate(pool.map(partial(_save, client, folder), records), 1):
                    advanced(done / len(records))
            write_atomically(folder / TABLE, _table(records))
        except (KeyError, TypeError, ValueError):
            raise DownloadError(
                "The reply was not the ISIC Archive's usual one. Does this network want a sign-in?"
            ) from None
    return folder


def _records(client: httpx.Client, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
    for first in range(0, len(ids), IDS_PER_QUERY):
        query = " OR ".join(f"isic_id:{one}" for one in ids[first : first + IDS_PER_QUERY])
        page = str(httpx.URL("images/search/", params={"query": query}))
        while page:
            reply = json.loads(_get(client, page))
            yield from reply["results"]
            page = reply["next"]


def _save(client: httpx.Client, folder: Path, record: dict[str, Any]) -> None:
    path, file = folder / f"{record['isic_id']}.jpg", record["files"]["full"]
    if not path.exists():
        write_atomically(path, _get(client, file["url"], file["size"]))


def _get(client: httpx.Client, address: str, size: int | None = None) -> bytes:
    for pause in (0, *PAUSES):
        time.sleep(pause)
        try:
            reply = client.get(address)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise DownloadError(
                "The ISIC Archive cannot be reached: check the connection, and try again."
            ) from None
        except httpx.RequestError:
            continue
        if reply.is_success and size in (None, len(reply.content)):
            return reply.content
        if reply.is_error and reply.status_code not in PASSING_FAULTS:
            raise DownloadError(f"The ISIC Archive refused, with the status {reply.status_code}.")
    raise DownloadError("The download keeps failing. Try again later: what has arrived is kept.")


def _table(records: Sequence[dict[str, Any]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["isic_id", "dx", "attribution", "copyright_license", *_FACTS])
    for record in records:
        clinical = record["metadata"]["clinical"] or {}
        label = isic_archive.diagnosis({heading(key): value for key, value in clinical.items()})
        # The Archive calls HAM10000's Bowen's disease a squamous cell carcinoma.
        label = "AKIEC" if label.lower().startswith("squamous") else label
        credit = record["attribution"], record["copyright_license"]
        facts = (clinical.get(name) for name in _FACTS)
        writer.writerow([record["isic_id"], label * (label in FULL_NAMES), *credit, *facts])
    return text.getvalue().encode()

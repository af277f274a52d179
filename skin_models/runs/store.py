"""The runs in the user's data folder. A finished one is a folder that `--model` accepts."""

import io
import secrets
import shutil
import tempfile
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from zipfile import ZipFile

from pydantic import BaseModel, Field

from skin_models.data.archives import unpack
from skin_models.data.folders import innermost
from skin_models.data.tables import Columns
from skin_models.errors import TrainingError, WeightsError
from skin_models.files import claimed, data_folder, safe_name, write_atomically
from skin_models.models.card import Card
from skin_models.models.weights import CARD_FILE, WEIGHTS_FILE, card_if_any, load_trained
from skin_models.runs.review import Review
from skin_models.training.state import Plan

RECORD_FILE, REVIEW_FILE = "run.json", "review.json"
MOST_IMPORTED_BYTES = 2**30


class Job(BaseModel):
    dataset: Path
    columns: Columns
    plan: Plan
    minutes: float | None
    public: bool = False  # its images are the case library's, which every visitor may see


class Record(BaseModel):
    format_version: int = 1
    name: str
    created: datetime = Field(default_factory=datetime.now)
    job: Job | None = None  # None for a run that was trained elsewhere


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name

    @cached_property
    def record(self) -> Record:
        with suppress(OSError, ValueError):
            return Record.model_validate_json((self.folder / RECORD_FILE).read_bytes())
        return Record(name=self.id, created=datetime.fromtimestamp(self.folder.stat().st_mtime))

    @property
    def job(self) -> Job:
        if not self.record.job:
            raise TrainingError("This run was not started here, so its dataset is not known.")
        return self.record.job

    @cached_property
    def card(self) -> Card | None:
        return card_if_any(self.folder)

    @cached_property
    def review(self) -> Review | None:
        with suppress(OSError, ValueError):
            return Review.model_validate_json((self.folder / REVIEW_FILE).read_bytes())
        return None

    def claimed(self) -> AbstractContextManager[None]:
        """Two copies of the app may share one data folder."""
        return claimed(self.folder, self.record.name)

    def delete(self) -> None:
        with self.claimed():
            pass
        shutil.rmtree(self.folder)

    def as_zip(self) -> bytes:
        """The weights, the card and the curves. It holds no image, and names no file."""
        if not self.card:
            raise TrainingError(f"“{self.record.name}” has not finished.")
        content = io.BytesIO()
        with ZipFile(content, "w") as archive:
            for name in (WEIGHTS_FILE, CARD_FILE):
                archive.write(self.folder / name, name)
            archive.writestr(RECORD_FILE, self.record.model_dump_json(exclude={"job"}))
            if self.review:
                archive.writestr(REVIEW_FILE, self.review.model_dump_json(exclude={"mistakes"}))
        return content.getvalue()


def _folders() -> list[Path]:
    found = data_folder("runs").iterdir()
    return [path for path in found if path.is_dir() and not path.name.startswith(".")]


def all_runs() -> list[Run]:
    """The newest first."""
    return sorted(map(Run, _folders()), key=lambda run: -run.record.created.timestamp())


def find_run(run_id: str) -> Run:
    if folder := next((path for path in _folders() if path.name == run_id), None):
        return Run(folder)
    raise TrainingError("That run is no longer here.")


def unused_name(name: str) -> str:
    taken = {run.record.name for run in all_runs()}
    return next(one for n in count(1) if (one := f"{name}, {n}" if n > 1 else name) not in taken)


def new_run(record: Record) -> Run:
    folder = data_folder("runs") / f"{safe_name(record.name)}-{secrets.token_hex(3)}"
    folder.mkdir()
    write_atomically(folder / RECORD_FILE, record.model_dump_json(indent=1).encode())
    return Run(folder)


def import_run(archive: Path, name: str) -> Run:
    """From a download of this tab's, or from a zip of any folder that `train` wrote."""
    with tempfile.TemporaryDirectory(prefix=".", dir=data_folder("runs")) as scratch:
        unpack(archive, Path(scratch), name, MOST_IMPORTED_BYTES)
        given = Run(innermost(Path(scratch)))
        try:
            load_trained(given.folder)
        except WeightsError as error:
            reason = str(error).replace(str(given.folder), "").lstrip("/\\")
            raise TrainingError(f"{name} holds no usable run: {reason}") from None
        named = (given.folder / RECORD_FILE).exists()
        run = new_run(Record(name=given.record.name if named else Path(name).stem))
        if given.review:  # Paths in somebody else's file must not be opened here.
            review = given.review.model_dump_json(exclude={"mistakes"})
            write_atomically(run.folder / REVIEW_FILE, review.encode())
        for file in (WEIGHTS_FILE, CARD_FILE):
            (given.folder / file).replace(run.folder / file)
    return run

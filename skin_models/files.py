"""Where the project's own files are, and writing one safely."""

import os
import re
import shutil
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from skin_models.errors import TrainingError

HOME = "SKIN_MODELS_HOME"  # a folder to use in place of the system's data and cache folders


def shipped_folder(name: str) -> Path:
    """A wheel carries weights/ and assets/ inside the package; a checkout has them alongside."""
    package = Path(__file__).resolve().parent
    return (package if (package / name).is_dir() else package.parent) / name


def write_atomically(path: Path, content: bytes) -> None:
    """A crash or a full disk leaves the previous version whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def data_folder(name: str) -> Path:
    """For what a person made, which no cleaner may take for a cache."""
    return _private(Path(os.environ.get(HOME) or platformdirs.user_data_path("skin-models"), name))


def cache_folder(name: str) -> Path:
    if os.environ.get(HOME):
        return data_folder(f"cache/{name}")
    return _private(platformdirs.user_cache_path("skin-models") / name)


def _private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def claimed(folder: Path, name: str) -> Iterator[None]:
    """A run's folder, for one process at a time."""
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise TrainingError(f"“{name}” is being trained just now.") from None
    with lock:
        yield


def sweep(root: Path, needed: Set[Path] = frozenset()) -> None:
    """Delete each folder in `root`, unless it is needed or the `.lock` beside it is held."""
    # By folder as well as by lock, because on Windows a lock's file goes when it is released.
    for folder in {path.with_suffix("") for path in root.iterdir()} - needed:
        with suppress(Timeout, OSError):
            with FileLock(lock := folder.with_suffix(".lock"), timeout=0):
                shutil.rmtree(folder, ignore_errors=True)
            lock.unlink()


def safe_name(text: str) -> str:
    """A person's text as one step of a path, on any system."""
    return re.sub(r"[^\w.+-]+", "-", text)[:60].strip(".-") or "unnamed"

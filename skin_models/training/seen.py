"""The files that a run trained on, by content: names repeat, and a split shifts as data grows."""

from collections.abc import Sequence
from pathlib import Path

from skin_models.data.splits import Case, file_digest
from skin_models.files import write_atomically

SEEN_FILE = "training-images.txt"


def digests_of(cases: Sequence[Case]) -> list[str]:
    return list(map(_digest, cases))


def _digest(case: Case) -> str:
    try:
        return case.digest or file_digest(case.path)
    except OSError:  # It is named when it is decoded.
        return "unreadable"


def read_seen(folder: Path) -> set[str]:
    """Empty for shipped weights, an imported run, and one from before 0.7."""
    path = folder / SEEN_FILE
    return set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()


def write_seen(folder: Path, digests: set[str]) -> None:
    write_atomically(folder / SEEN_FILE, "".join(f"{one}\n" for one in sorted(digests)).encode())

"""The CSV that `predict` writes."""

import csv
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from skin_models.analysis.answer import Answer
from skin_models.errors import ImageError, NotDermoscopyError

WEIGHING = ("differential", "malignant_or_premalignant", "alert")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_predictions(
    out: Path | None, classes: Sequence[str], answers: Iterable[tuple[Path, Answer | ImageError]]
) -> list[str]:
    """Write to a file, or else to standard output. Returns what was wrong with unreadable files."""
    problems = []
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    with (
        out.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        if out
        else nullcontext(sys.stdout)
    ) as file:
        writer = csv.writer(file, lineterminator="\n")
        heading = ["image", *classes, "top", "status", "message", "path", *WEIGHING]
        writer.writerow(map(as_text, heading))
        for path, answer in answers:
            if isinstance(answer, Answer):
                shares = (f"{share:.6f}" for share in answer.probabilities.values())
                cells = [*shares, answer.top, "ok", " ".join(answer.notices)]
            elif isinstance(answer, NotDermoscopyError):
                cells = [*[""] * len(classes), "", "not_dermoscopy", str(answer)]
            else:
                problems.append(str(answer))
                cells = [*[""] * len(classes), "", "unreadable", str(answer)]
            writer.writerow(map(as_text, [path.stem, *cells, str(path), *_weighing(answer)]))
    return problems


def _weighing(answer: Answer | ImageError) -> tuple[str, str, str]:
    if isinstance(answer, ImageError):
        return "", "", ""
    listed = ";".join(answer.differential or ())
    if not (found := answer.malignancy):
        return listed, "", "not set for this model"
    state = "above threshold" if found.raised else "below threshold; cancer is not excluded"
    return listed, f"{found.probability:.6f}", state

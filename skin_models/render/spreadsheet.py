"""CSV files, whose cells stay text in a spreadsheet."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path, PurePath

from skin_models.analysis.answer import Answer
from skin_models.errors import ImageError, NotDermoscopyError
from skin_models.render.wording import mix_shares

WEIGHING = ("differential", "malignant_or_premalignant", "alert")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(as_text, cells))  # Its own line ending makes it quote both kinds.
    return line.getvalue().removesuffix("\r\n") + "\n"


def heading_line(classes: Sequence[str]) -> str:
    return csv_line(["image", *classes, "top", "status", "message", "path", *WEIGHING])


def holds_other_data(path: Path) -> bool:
    """Whether writing predictions there would destroy anything but earlier predictions."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        heading = file.readline()
    return bool(heading) and not heading.endswith(heading_line([]).removeprefix("image"))


def answer_line(path: PurePath, classes: Sequence[str], answer: Answer | ImageError) -> str:
    if isinstance(answer, Answer):
        shares = (f"{share:.6f}" for share in answer.probabilities.values())
        notes = filter(None, [*answer.notices, mix_shares(classes, answer.case_mix)])
        cells = [*shares, answer.top, "ok", " ".join(notes)]
    else:
        status = "not_dermoscopy" if isinstance(answer, NotDermoscopyError) else "unreadable"
        cells = [*[""] * len(classes), "", status, str(answer)]
    return csv_line([path.stem, *cells, str(path), *weighing_cells(answer)])


def write_predictions(
    out: Path | None, classes: Sequence[str], answers: Iterable[tuple[Path, Answer | ImageError]]
) -> list[str]:
    """Write to a file, or else to standard output. Returns what was wrong with unreadable files."""
    problems = []
    with (
        out.open("w", newline="", encoding="utf-8", errors="backslashreplace")
        if out
        else nullcontext(sys.stdout)
    ) as file:
        file.write(heading_line(classes))
        for path, answer in answers:
            file.write(answer_line(path, classes, answer))
            if not isinstance(answer, Answer | NotDermoscopyError):
                problems.append(str(answer))
    return problems


def weighing_cells(answer: Answer | ImageError) -> tuple[str, str, str]:
    if isinstance(answer, ImageError):
        return "", "", ""
    listed = ";".join(answer.differential or ())
    if not (found := answer.malignancy):
        return listed, "", "not set for this model"
    state = "above threshold" if found.raised else "below threshold; cancer is not excluded"
    return listed, f"{found.probability:.6f}", state

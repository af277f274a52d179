"""One visitor's choices on the Analyse tab, and the first screen that follows from them."""

import json
import time
from dataclasses import dataclass, replace

from markupsafe import escape
from pydantic import BaseModel

from skin_models.analysis.specimen import Specimen
from skin_models.errors import ImageError, NotDermoscopyError, SkinModelsError
from skin_models.imaging.reading import Crop, check_file_size
from skin_models.render.markup import markup
from skin_models.ui.asked import Asked
from skin_models.ui.shelf import Shelf
from skin_models.ui.uploads import take_upload
from skin_models.ui.visit import Visit


class Upload(BaseModel, frozen=True):
    """What the drop zone reports. It has no location if the file did not reach the server."""

    name: str = ""
    size: int = 0
    location: str | None = None
    case: str | None = None  # a library case or a synthetic picture, in place of a file
    crop: Crop | None = None
    turn: int = -1
    force: bool = False  # It travels with the upload, so that it cannot apply to the next one.

    def visit(self, shelf: Shelf) -> Visit:
        if self.case:
            return shelf.visit(self.case, self.crop)
        check_file_size(self.size, self.name)
        if self.location is None:
            raise ImageError(f"{self.name} could not be uploaded: try again.")
        image = take_upload(self.location, self.name, self.crop)
        return Visit(Specimen(image), self.name, crop=self.crop)


@dataclass(frozen=True, eq=False)  # Gradio tells by the hash that a state has changed.
class Shown:
    """What a visitor's page shows, so that only the parts that changed are made again."""

    upload: Upload = Upload()  # noqa: RUF009
    asked: Asked = Asked()  # noqa: RUF009
    visit: Visit | None = None
    problem: str = ""


def refresh(
    upload: Upload, asked: Asked, shown: Shown, shelf: Shelf
) -> tuple[Shown, dict[str, str]]:
    """The new state, and the HTML of each part that must change. The page fetches the rest."""
    before, parts = shown.asked, {}
    if (upload.turn, upload.location) != (shown.upload.turn, shown.upload.location):
        try:
            shown = Shown(visit=upload.visit(shelf))
        except ImageError as error:
            # A crop that fails leaves the image as it was.
            shown = replace(shown if upload.crop else Shown(), problem=str(error))
        if not shown.problem:
            asked = asked.model_copy(update={"width": 0})  # The last image's scale would be wrong.
        parts["photo"] = _photo(shown, upload.turn, shelf)
        unreadable = shown.problem and not shown.visit
        parts["problem"] = markup("problem", problem=shown.problem) if unreadable else ""
    image = shown.visit.token if shown.visit else ""
    asked = asked.model_copy(update={"image": image, "force": upload.force or shown.asked.force})
    shown = replace(shown, upload=upload, asked=asked)
    if parts or any(
        getattr(asked, key) != getattr(before, key) for key in ("model", "mix", "force")
    ):
        parts["answer"] = stamped(_answer(shown))
    fields = escape(json.dumps(asked.model_dump(exclude={"label"})))
    return shown, parts | {"asked": f'<template data-asked="{fields}"></template>'}


def stamped(html: str) -> str:
    """The page stops waiting when the answer changes, so the same content twice must differ."""
    return f"{html}<!-- {time.monotonic_ns()} -->"


def _photo(shown: Shown, turn: int, shelf: Shelf) -> str:
    if not (visit := shown.visit):
        return ""
    trained_on = visit.key and visit.key not in shelf.needed().untrained
    return markup("photo", visit=visit, turn=turn, trained_on=trained_on, problem=shown.problem)


def no_answer(error: SkinModelsError) -> str:
    template = "refusal" if isinstance(error, NotDermoscopyError) else "welcome"
    return markup(template, problem=str(error))


def _answer(shown: Shown) -> str:
    if not shown.visit:
        return markup("welcome", problem=shown.problem)
    try:
        return markup("answer", analysis=shown.asked.analysis(), run=shown.asked.run_name)
    except SkinModelsError as error:
        return no_answer(error)

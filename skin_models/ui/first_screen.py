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
from skin_models.runs.store import find_run
from skin_models.ui.asked import Asked
from skin_models.ui.shelf import Shelf
from skin_models.ui.uploads import take_upload
from skin_models.ui.visit import RUN, Visit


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
        return Visit(Specimen(take_upload(self.location, self.name, self.crop)), self.name)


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
        asked = asked.model_copy(update={"width": 0})  # The last image's scale would be wrong.
        try:
            shown = Shown(visit=upload.visit(shelf))
        except ImageError as error:
            shown = Shown(problem=str(error))
        parts["photo"] = _photo(shown.visit, upload, shelf)
    image = shown.visit.token if shown.visit else ""
    asked = asked.model_copy(update={"image": image, "force": upload.force})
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


def _photo(visit: Visit | None, upload: Upload, shelf: Shelf) -> str:
    if not visit:
        return ""
    trained_on = visit.key and visit.key not in shelf.needed().untrained
    image = visit.specimen.image
    return markup("photo", image=image, case=visit.case, trained_on=trained_on, cropped=upload.crop)


def no_answer(error: SkinModelsError) -> str:
    template = "refusal" if isinstance(error, NotDermoscopyError) else "welcome"
    return markup(template, problem=str(error))


def _answer(shown: Shown) -> str:
    if not shown.visit:
        return markup("welcome", problem=shown.problem)
    model = shown.asked.model
    try:
        run = model.startswith(RUN) and find_run(model.removeprefix(RUN)).record.name
        return markup("answer", analysis=shown.asked.analysis(), run=run)
    except SkinModelsError as error:
        return no_answer(error)

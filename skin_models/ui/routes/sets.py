"""Editing the teacher's case sets. Every request carries the notes as they stand in the page."""

from fastapi import APIRouter
from starlette.responses import Response

from skin_models.classroom.case_sets import CaseSet, all_sets, delete_set, editing, new_set
from skin_models.render.markup import markup
from skin_models.ui.routes.common import TEACHER, Cases, Fields, changed
from skin_models.ui.shelf import Shelf

router = APIRouter(prefix="/sets", dependencies=TEACHER)


def set_menu() -> list[tuple[str, str]]:
    return [(set_id, case_set.name) for set_id, case_set in all_sets().items()]


def _editor(shelf: Shelf, chosen: str) -> Response:
    sets = all_sets()
    chosen = chosen if chosen in sets else next(iter(sets), "")
    notes = sets[chosen].notes if chosen else {}
    html = markup("learn/sets", sets=set_menu(), chosen=chosen, notes=notes, library=shelf.needed())
    return changed("sets", html=html)


def _keep_notes(case_set: CaseSet, fields: dict[str, str]) -> None:
    case_set.notes = {key: fields.get(f"note {key}", note) for key, note in case_set.notes.items()}


@router.get("")
def first(shelf: Cases) -> Response:
    return _editor(shelf, "")


@router.post("/show")
def show(shelf: Cases, fields: Fields) -> Response:
    return _editor(shelf, fields.get("set", ""))


@router.post("/new")
def new(shelf: Cases, fields: Fields) -> Response:
    return _editor(shelf, new_set(fields.get("name", "")))


@router.post("/delete")
def delete(shelf: Cases, fields: Fields) -> Response:
    delete_set(fields.get("set", ""))
    return _editor(shelf, "")


@router.post("/{action}")
def edit(shelf: Cases, fields: Fields, action: str) -> Response:
    key, set_id = fields.get("case", ""), fields.get("set", "")
    with editing(set_id) as case_set:
        _keep_notes(case_set, fields)
        match action:
            case "add" if shelf.needed().case(key):
                case_set.notes.setdefault(key, "")
            case "remove":
                case_set.notes.pop(key, None)
            case "up" | "down":
                case_set.move(key, -1 if action == "up" else 1)
            case _:
                return changed()
    return _editor(shelf, set_id)

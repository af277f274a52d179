"""The teacher's ordered sets of cases, with notes, in the user's data folder."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from skin_models.errors import SkinModelsError
from skin_models.files import data_folder, write_atomically

_editing = threading.Lock()


class CaseSet(BaseModel):
    format_version: int = 1
    name: str
    notes: dict[str, str] = {}  # for each case's id, in the set's order

    def move(self, key: str, places: int) -> None:
        order = list(self.notes)
        if key in order:
            order.insert(max(0, order.index(key) + places), order.pop(order.index(key)))
            self.notes = {one: self.notes[one] for one in order}


def _path(set_id: str) -> Path:
    return data_folder("case-sets") / f"{set_id}.json"


def all_sets() -> dict[str, CaseSet]:
    found = {}
    for path in data_folder("case-sets").glob("*.json"):
        with suppress(OSError, ValueError):
            found[path.stem] = CaseSet.model_validate_json(path.read_bytes())
    return dict(sorted(found.items(), key=lambda pair: pair[1].name.casefold()))


def find_set(set_id: str) -> CaseSet:
    if found := all_sets().get(set_id):
        return found
    raise SkinModelsError("Choose a case set first, or make one.")


def _save(set_id: str, case_set: CaseSet) -> None:
    write_atomically(_path(set_id), case_set.model_dump_json(indent=1).encode())


def new_set(name: str) -> str:
    if not name.strip():
        raise SkinModelsError("Give the set a name.")
    _save(set_id := secrets.token_hex(6), CaseSet(name=name.strip()))
    return set_id


@contextmanager
def editing(set_id: str) -> Iterator[CaseSet]:
    with _editing:
        yield (case_set := find_set(set_id))
        _save(set_id, case_set)


def delete_set(set_id: str) -> None:
    find_set(set_id)
    _path(set_id).unlink()

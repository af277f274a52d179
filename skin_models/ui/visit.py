"""An image that somebody is looking at, and the models' analyses of it."""

import secrets
import weakref
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field

from skin_models.analysis.result import Analysis
from skin_models.analysis.specimen import Specimen
from skin_models.data.splits import Case
from skin_models.errors import ImageError
from skin_models.imaging.reading import Crop
from skin_models.models.registry import architecture
from skin_models.models.weights import Trained, shared_trained
from skin_models.runs.store import find_run

RUN = "run:"  # before a run's id, where a model's id may stand
MOST_ANALYSES = 64  # of all visitors together; each holds megabytes of feature maps

# A visit lasts as long as its visitor's page holds it.
_visits: weakref.WeakValueDictionary[str, "Visit"] = weakref.WeakValueDictionary()
_analyses: OrderedDict[tuple[str, str, bool], Analysis] = OrderedDict()


def trained_model(model: str) -> Trained:
    """By id only: a visitor must not be able to name a folder on the server."""
    if model.startswith(RUN):
        return shared_trained(find_run(model.removeprefix(RUN)).folder)
    return shared_trained(architecture(model).about.id)


@dataclass(eq=False)
class Visit:
    specimen: Specimen = field(repr=False)
    name: str = field(repr=False)
    case: Case | None = None
    key: str | None = None  # of the case, in the library
    crop: Crop | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(18))

    def __post_init__(self) -> None:
        _visits[self.token] = self
        weakref.finalize(self, _forget, self.token)

    @property
    def title(self) -> str:
        return f"{self.name}, cropped" if self.crop else self.name

    def analysis(self, trained: Trained, force: bool = False) -> Analysis:
        """With equally common classes."""
        key = self.token, trained.card.sha256, force
        if not (found := _analyses.pop(key, None)):
            members = [self.analysis(member, force) for member in trained.members]
            found = Analysis(self.specimen, trained, force, members=members)
        _analyses[key] = found
        with suppress(KeyError):
            while len(_analyses) > MOST_ANALYSES:
                _analyses.popitem(last=False)
        return found


def find_visit(token: str) -> Visit:
    if visit := _visits.get(token):
        return visit
    raise ImageError("The image is no longer here: choose it again.")


def _forget(token: str) -> None:
    for key in [key for key in list(_analyses) if key[0] == token]:
        _analyses.pop(key, None)

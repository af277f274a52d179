"""The Analyse tab's choices, as the page repeats them whenever it fetches a view."""

from pydantic import BaseModel, Field

from skin_models.analysis.case_mix import EQUAL, CaseMix
from skin_models.analysis.result import Analysis
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.defaults import DEFAULT_MODEL
from skin_models.imaging.wavelets import LEVELS, WAVELETS
from skin_models.models.card import Card
from skin_models.runs.store import find_run
from skin_models.ui.visit import RUN, Visit, find_visit, trained_model

DEFAULT_LEVEL = 2


class Asked(BaseModel, frozen=True):
    image: str = ""  # a visit's token
    model: str = DEFAULT_MODEL
    force: bool = False
    mix: str = EQUAL
    wavelet: str = Field(default="haar", pattern=f"^({'|'.join(WAVELETS)})$")
    level: int = Field(default=DEFAULT_LEVEL, ge=min(LEVELS), le=max(LEVELS))
    width: float = 0  # in millimetres, or 0 if it is not known
    label: str = ""  # the class whose heatmap is showing

    @property
    def visit(self) -> Visit:
        return find_visit(self.image)

    @property
    def run_name(self) -> str:
        """Empty for a shipped model."""
        is_run = self.model.startswith(RUN)
        return find_run(self.model.removeprefix(RUN)).record.name if is_run else ""

    def mix_for(self, card: Card) -> CaseMix:
        """The page's control knows only the seven diagnoses."""
        return self.mix if set(card.classes) == set(FULL_NAMES) else EQUAL

    def analysis(self, model: str | None = None) -> Analysis:
        trained = trained_model(model or self.model)
        return self.visit.analysis(trained, self.force).under(self.mix_for(trained.card))

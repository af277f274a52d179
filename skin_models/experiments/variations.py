"""What an experiment is: a list of variations on a recipe."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from skin_models.experiments.protocols import Protocol, by_lesion
from skin_models.models.base import SkinModel
from skin_models.models.recipe import Recipe

Table = tuple[Tensor, Tensor]  # standardised rows, and their labels
Selection = Callable[[Table, Table], Tensor]  # from the training and val tables to columns to keep


@dataclass(frozen=True)
class Variation:
    """A network is trained by `recipe`, and answers itself unless there is a `classifier`.

    A stage's `epochs` is read as its share of the experiment's budget.
    """

    name: str
    architecture: type[SkinModel]
    recipe: Recipe
    group: str = ""
    protocol: Protocol = Protocol(by_lesion)  # noqa: RUF009
    classifier: Callable[[int], Any] | None = None  # from a seed to a scikit-learn estimator
    selection: Selection | None = None
    balance: bool = True  # the classifier's training rows are drawn equally from each class

    def but(self, name: str, stages: dict[str, Any] | None = None, **options: Any) -> "Variation":
        """The same with other options, or with these changes to every stage."""
        changed = tuple(stage.model_copy(update=stages) for stage in self.recipe.stages)
        update = {"options": self.recipe.options | options, "stages": changed}
        return replace(self, name=name, recipe=self.recipe.model_copy(update=update))


@dataclass(frozen=True)
class Experiment:
    title: str
    question: str
    method: str
    budget: int  # training images drawn in each run, unless the command gives another number
    variations: list[Variation] = field(default_factory=list)
    anova: bool = False
    shown: tuple[str, ...] = ()  # the figures of a row that matter here, besides the usual ones

"""What a person may change in a recipe: three hyperparameters, and the paper's own options."""

from collections.abc import Mapping
from dataclasses import dataclass

from skin_models.data.sheets import as_number
from skin_models.errors import TrainingError
from skin_models.models.recipe import Descent, Recipe
from skin_models.models.registry import architecture
from skin_models.training.starting import options_for


@dataclass(frozen=True)
class Range:
    label: str
    least: float
    most: float

    def read(self, text: str) -> float:
        if not self.least <= (number := as_number(text)) <= self.most:
            raise TrainingError(
                f"{self.label} must be a number from {self.least:g} to {self.most:g}, not “{text}”."
            )
        return number


# Each sets the first stage of descent. Later stages keep their proportion to it.
HYPERPARAMETERS = {
    "epochs": Range("Epochs", 0.1, 1000),
    "learning_rate": Range("Learning rate", 1e-7, 1),
    "batch": Range("Batch size", 2, 512),
}


def default_settings(model: str, recipe_name: str) -> dict[str, str]:
    kind = architecture(model)
    recipe, first = kind.recipes[recipe_name], kind.recipes[recipe_name].descents[0]
    options = kind.options_type(**options_for(model, recipe))
    return {name: f"{getattr(first, name):g}" for name in HYPERPARAMETERS} | {
        name: next(text for text, value in choice.values.items() if value == getattr(options, name))
        for name, choice in kind.choices.items()
    }


def adjusted_recipe(model: str, recipe_name: str, settings: Mapping[str, str]) -> Recipe:
    kind = architecture(model)
    if recipe_name not in kind.recipes:
        raise TrainingError(f"{kind.about.title} has no recipe “{recipe_name}”.")
    recipe, factors = kind.recipes[recipe_name], {}
    options = dict(recipe.options)
    for name, text in settings.items():
        if name in HYPERPARAMETERS:
            factors[name] = HYPERPARAMETERS[name].read(text) / getattr(recipe.descents[0], name)
        elif name not in kind.choices:
            known = ", ".join([*HYPERPARAMETERS, *kind.choices])
            raise TrainingError(f"{kind.about.title} has no setting “{name}”: it has {known}.")
        elif text not in (values := kind.choices[name].values):
            raise TrainingError(f"{name} cannot be “{text}”: choose from {', '.join(values)}.")
        else:
            options[name] = values[text]
    stages = (_scaled(s, factors) if isinstance(s, Descent) else s for s in recipe.stages)
    return recipe.model_copy(update={"options": options, "stages": tuple(stages)})


def _scaled(stage: Descent, factors: Mapping[str, float]) -> Descent:
    changes = {name: getattr(stage, name) * factor for name, factor in factors.items()}
    return stage.model_copy(update=changes | {"batch": round(changes.get("batch", stage.batch))})

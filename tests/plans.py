from contextlib import contextmanager
from unittest.mock import patch

from skin_models.models.recipe import RANDOM
from skin_models.training import loop
from skin_models.training.run import make_plan
from skin_models.training.state import RunState


@contextmanager
def without_checkpoints():
    """They and their checks take up to half of a large model's tiny run."""
    with patch.object(loop, "CHECKS_PER_STAGE", 1), patch.object(RunState, "save"):
        yield


def short_plan(dataset, model, recipe="full", epochs=1, seed=0, start=RANDOM, side=None, **changes):
    plan = make_plan(dataset, model, recipe, seed, start)
    changes |= {"epochs": epochs, "batch": 8}
    stages = tuple(stage.model_copy(update=changes) for stage in plan.recipe.stages)
    options = plan.recipe.options | ({"side": side} if side else {})
    recipe = plan.recipe.model_copy(update={"stages": stages, "options": options})
    return plan.model_copy(update={"recipe": recipe})

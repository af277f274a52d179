"""The model that a run starts from."""

from typing import Any

import torch

from skin_models.errors import TrainingError
from skin_models.models.base import SkinModel
from skin_models.models.helpers import Helper
from skin_models.models.recipe import RANDOM, SHIPPED, Recipe
from skin_models.models.registry import architecture
from skin_models.models.weights import load_trained, read_card
from skin_models.training.state import Plan


def options_for(model: str, recipe: Recipe) -> dict[str, Any]:
    return (read_card(model).options if recipe.starting_weights == SHIPPED else {}) | recipe.options


def untrained_model(plan: Plan, classes: tuple[str, ...]) -> SkinModel:
    options = options_for(plan.model, plan.recipe)
    torch.manual_seed(plan.seed)
    return architecture(plan.model).build(classes, options)


def load_starting_weights(model: SkinModel, name: str) -> None:
    if name == SHIPPED:
        _inherit(model, load_trained(model.about.id).model)
    else:
        load_backbone(model, name)


def load_backbone(network: SkinModel | Helper, name: str) -> None:
    if name == RANDOM:
        return
    try:
        network.load_backbone(name)
    except TrainingError:
        raise
    except Exception as error:  # The hub's client, timm and torch each have their own kinds.
        raise TrainingError(
            f"The starting weights {name} cannot be had, or do not fit this network: check the "
            "name and the connection, or give `train` others with --starting-weights."
        ) from error


def _inherit(model: SkinModel, shipped: SkinModel) -> None:
    """Take over everything but the head's correction, per-class rows for other classes, and
    whatever a changed option has reshaped."""
    own, inherited = model.state_dict(), shipped.state_dict()
    # Which tensors have a row per class shows in a model with one class more.
    wider = shipped.build((*shipped.classes, ""), shipped.options.model_dump()).state_dict()
    for name, tensor in inherited.items():
        if name in ("logit_scale", "logit_offsets") or name not in own:
            continue
        if tensor.shape == wider[name].shape == own[name].shape:
            own[name] = tensor
        elif tensor.shape != wider[name].shape and tensor.shape[1:] == own[name].shape[1:]:
            for row, label in enumerate(model.classes):
                if label in shipped.classes:
                    own[name][row] = tensor[shipped.classes.index(label)]
    model.load_state_dict(own)

"""Where a recipe departs from its model's `paper` recipe, in words for the card."""

from skin_models.models.base import SkinModel
from skin_models.models.recipe import Recipe
from skin_models.training.distillation import sources


def recipe_departures(recipe: Recipe, model: SkinModel) -> list[str]:
    paper = model.recipes["paper"]
    descents = recipe.descents

    def classifies(candidate: Recipe) -> bool:
        return any(stage.classification_weight for stage in candidate.descents)

    found = [
        "Images are split before any resampling or augmentation, by lesion where ids are known.",
        "Two numbers fitted on val scale the class scores and remove the training set's class mix.",
    ]
    if recipe.stages == paper.stages:
        found.append("Epochs and learning rates that the paper does not state are our choices.")
    else:
        method = "Shampoo" if any(stage.optimiser == "shampoo" for stage in descents) else "AdamW"
        found.append(
            f"Training does not follow the paper's settings: it uses {method} with a cosine "
            "schedule, cross-entropy, stronger augmentation, rebalanced classes and averaged "
            "weights."
        )
    if classifies(recipe) and not classifies(paper):
        found.append("The encoders learn from a classification loss beside the paper's own loss.")
    if any(stage.steadiness for stage in descents):
        found.append("An extra loss draws its answers to a view and a compressed copy together.")
    if all(stage.frozen_layers for stage in descents):
        found.append("The earliest layers keep their starting weights throughout.")
    if all(stage.frozen_depthwise for stage in descents):
        found.append("The depthwise filters keep their starting weights throughout.")
    if teachers := sources(recipe, model.classes):
        found.append(f"It also learns from the shipped models {', '.join(teachers)}.")
    if recipe.starting_weights != paper.starting_weights:
        found.append(f"It starts from {recipe.starting_weights} weights, unlike the paper.")
    return found

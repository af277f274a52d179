"""Turning raw class scores into probabilities that assume equally common classes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from skin_models.data.loading import ImageStore
from skin_models.models.base import SkinModel
from skin_models.models.recipe import Descent, Stage


def fit_evenly(
    numbers: list[Tensor], logits_and_pull: Callable[[], tuple[Tensor, Tensor]], labels: Tensor
) -> None:
    """Minimise the pull plus the cross-entropy, with every class counting equally."""
    solver = torch.optim.LBFGS(numbers, max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        logits, pull = logits_and_pull()
        weights = 1 / labels.bincount(minlength=logits.shape[1]).clamp_min(1)
        total = functional.cross_entropy(logits, labels, weights) + pull
        total.backward()
        return total

    solver.step(loss)


def equalise_priors(
    model: SkinModel, train_labels: Tensor, last_stage: Stage, val: ImageStore
) -> Tensor:
    """Set the head to `scale * scores - power * log(class counts)`, fitting both numbers on val.

    In theory the scale is 1 and the power is the sampler's. In practice a network memorises the
    rare classes, and so favours the common ones by more than that; and an ELM's least-squares
    scores are not logits at all. A weak pull to the theory keeps a tiny val set from running away.
    Returns the resulting top answer for each val image.
    """
    with torch.no_grad():
        scores = torch.cat([model.classify(model.features(x)) for x, _ in val.in_order(8)]).cpu()
    class_power = last_stage.class_power if isinstance(last_stage, Descent) else 0
    log_counts = train_labels.bincount().log()
    log_counts -= log_counts.mean()
    change = torch.zeros(2, requires_grad=True)

    def head() -> tuple[Tensor, Tensor]:
        return change[0].exp(), -(class_power + change[1]) * log_counts

    def logits_and_pull() -> tuple[Tensor, Tensor]:
        scale, offsets = head()
        return scale * scores + offsets, change.square().sum() / len(val)

    fit_evenly([change], logits_and_pull, val.labels)
    with torch.no_grad():
        scale, offsets = head()
        model.logit_scale.copy_(scale)
        model.logit_offsets.copy_(offsets)
        return (scale * scores + offsets).argmax(1)

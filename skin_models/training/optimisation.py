"""The parts of one descent step: the loss, the schedule, the optimiser and the running average."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from skin_models.models.base import Features, Network
from skin_models.models.recipe import Descent
from skin_models.training.device import training_precision
from skin_models.training.shampoo import Shampoo, whitened_groups

METHODS: dict[str, Callable[[list[dict[str, Any]]], torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "rmsprop": partial(torch.optim.RMSprop, alpha=0.9),
    "shampoo": Shampoo,
}


def stage_loss(
    model: Network, features: Features, scores: Tensor, targets: Tensor, stage: Descent
) -> Tensor:
    """Focal or plain cross-entropy against (N, classes) targets, plus the model's own loss."""
    log_odds = scores.float().log_softmax(1)
    targets = targets * (1 - stage.label_smoothing) + stage.label_smoothing / targets.shape[1]
    if stage.focal_gamma:
        targets = targets * (1 - log_odds.exp()) ** stage.focal_gamma
    classification = -(targets * log_odds).sum(1).mean()
    return stage.classification_weight * classification + model.auxiliary_loss(features)


def disagreement(scores: Tensor) -> Tensor:
    """The symmetric Kullback-Leibler divergence between the two halves of a batch."""
    first, second = scores.float().log_softmax(1).chunk(2)
    return ((first.exp() - second.exp()) * (first - second)).sum(1).mean()


def rate_share(stage: Descent, progress: float) -> float:
    warm = min(1, (progress + 1e-4) / stage.warm_up) if stage.warm_up else 1
    return warm * ((1 + math.cos(math.pi * progress)) / 2 if stage.cosine else 1)


def freeze_layers(model: Network, stage: Descent) -> None:
    model.requires_grad_(True)
    for layer in model.pretrained_layers()[: stage.frozen_layers]:
        layer.requires_grad_(False)
    for layer in model.modules() if stage.frozen_depthwise else ():
        if isinstance(layer, nn.Conv2d) and layer.groups == layer.in_channels > 1:
            layer.requires_grad_(False)


class Optimiser:
    """A stage's optimiser over the layers that it trains, with loss scaling for float16."""

    def __init__(self, model: Network, stage: Descent, extra: Iterable[nn.Parameter]) -> None:
        self.model, self.stage = model, stage
        layers = model.pretrained_layers()
        self.frozen = layers[: stage.frozen_layers]
        trained = layers[len(self.frozen) :]
        freeze_layers(model, stage)
        share = {
            parameter: stage.first_layer_rate ** (1 - depth / len(trained))
            for depth, layer in enumerate(trained)
            for parameter in layer.parameters()
        }
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.parameters += extra
        whitened = whitened_groups(model)
        groups = [
            {
                "params": [parameter],
                "peak": stage.learning_rate * share.get(parameter, 1),
                "weight_decay": stage.weight_decay * (parameter.ndim > 1),
                "channel_groups": whitened.get(parameter),
            }
            for parameter in self.parameters
        ]
        self.method = METHODS[stage.optimiser](groups)
        scaled = training_precision(model) == torch.float16
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=scaled)

    def enter_training_mode(self) -> None:
        self.model.train()
        for layer in self.frozen:
            layer.eval()

    def step(self, loss: Tensor, progress: float) -> None:
        for group in self.method.param_groups:
            group["lr"] = group["peak"] * rate_share(self.stage, progress)
        if self.stage.l2:
            kernels = (parameter for parameter in self.parameters if parameter.ndim > 1)
            loss = loss + self.stage.l2 * sum(kernel.square().sum() for kernel in kernels)
        self.method.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.method)
        torch.nn.utils.clip_grad_norm_(self.parameters, 5)
        self.scaler.step(self.method)
        self.scaler.update()

    def moments(self) -> dict[str, Tensor]:
        state = self.method.state_dict()["state"]
        return {f"{index}.{name}": state[index][name] for index in state for name in state[index]}

    def restore(self, moments: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in moments.items():
            index, name = key.split(".")
            parameter = self.parameters[int(index)]
            # The fused step assumes that a moment is laid out in memory as its parameter is.
            if tensor.shape == parameter.shape:
                tensor = torch.empty_like(parameter).copy_(tensor)
            state.setdefault(int(index), {})[name] = tensor
        self.method.load_state_dict(self.method.state_dict() | {"state": state})


@torch.no_grad()
def update_average(average: Network, model: Network, span: float) -> None:
    """Move `average` towards `model`, so that it reflects about the last `span` steps."""
    pairs = zip(average.state_dict().values(), model.state_dict().values(), strict=True)
    means, latest = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
    torch._foreach_lerp_(means, latest, 1 / max(1, span))

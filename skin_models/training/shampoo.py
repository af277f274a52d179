"""One-sided Shampoo (Gupta et al., 2018): a layer's step is whitened across its input channels.

Channels after a ReLU are strongly correlated, so plain steps spend themselves on a few directions.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
STEP_SIZE = 0.2  # root mean square at a learning rate of 1, which is about AdamW's
DAMPING = 0.01  # as a share of the mean eigenvalue
STEPS_PER_SAMPLE, STEPS_PER_ROOT = 4, 24
GPU_PATIENCE = 8  # Roots are taken on the CPU, for which a GPU would otherwise mostly wait.
WIDTHS = range(16, 1600)  # Narrower layers have little to whiten, and wider ones cost too much.


def whitened_groups(model: nn.Module) -> dict[Tensor, int]:
    """The weights that gain from whitening, each with its number of channel groups."""
    return {
        layer.weight: getattr(layer, "groups", 1)
        for layer in model.modules()
        if isinstance(layer, nn.Conv2d | nn.Linear)
        and layer.weight.shape[1] in WIDTHS
        and len(layer.weight) >= WIDTHS.start
    }


class Shampoo(torch.optim.AdamW):
    """Whitens the parameter groups that state their `channel_groups`. The rest follow AdamW."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, fused=True)
        # With this off, a step whose float16 gradients overflowed is skipped, not handed over.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if group["channel_groups"] and weight.grad is not None:
                    direction = self._direction(weight, weight.grad, group["channel_groups"])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    size = direction.norm().clamp_min(1e-20) / direction.numel() ** 0.5
                    weight.addcdiv_(direction, size, value=-group["lr"] * STEP_SIZE)
                    weight.grad = None
        super().step()

    def _direction(self, weight: Tensor, gradient: Tensor, groups: int) -> Tensor:
        state, width = self.state[weight], weight.shape[1]
        if not state:
            state["step"], state["momentum"] = torch.zeros(()), torch.zeros_like(weight)
            state["covariance"] = weight.new_zeros(groups, width, width)
        step = int(state["step"])
        state["step"] += 1
        young = step < STEPS_PER_ROOT
        if young or step % STEPS_PER_SAMPLE == 0:
            rows = gradient.movedim(1, -1).reshape(groups, -1, width)
            state["covariance"].baddbmm_(rows.mT, rows, beta=0.9)
        lifetime = STEPS_PER_SAMPLE if young else STEPS_PER_ROOT
        if weight.is_cuda:
            lifetime *= 2 if step < STEPS_PER_ROOT * GPU_PATIENCE else GPU_PATIENCE
        if step % lifetime == 0:
            state["root"] = _inverse_root(state["covariance"])
        ahead = gradient.lerp_(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        last = ahead.movedim(1, -1)
        return (last.reshape(groups, -1, width) @ state["root"]).view(last.shape).movedim(-1, 1)


def _inverse_root(covariance: Tensor) -> Tensor:
    mean_eigenvalue = covariance.diagonal(dim1=1, dim2=2).mean(1).clamp_min(1e-30).view(-1, 1, 1)
    damped = (covariance / mean_eigenvalue).cpu() + DAMPING * torch.eye(covariance.shape[1])
    values, vectors = torch.linalg.eigh(damped)  # Apple's GPUs have no eigh.
    return (vectors * values.clamp_min(DAMPING).rsqrt()[:, None] @ vectors.mT).to(covariance.device)

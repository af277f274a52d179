"""How a network's tensors are rounded to go into a weight file, and restored."""

import safetensors.torch
import torch
from torch import Tensor, nn

LARGE_NETWORK = 10_000_000  # parameters
# Smaller matrices, such as first layers and depthwise filters, save little and are sensitive.
LARGE_MATRIX = 50_000
# A matrix with a few huge entries, such as a near-identity, would lose all its small ones.
MOST_ERROR = 0.05
SCALE = ":scale"


def is_large(model: nn.Module) -> bool:
    return sum(parameter.numel() for parameter in model.parameters()) > LARGE_NETWORK


def serialise(model: nn.Module, int8: bool = False) -> bytes:
    """Matrices go as float16, or large ones as int8 with a scale for each output channel.

    Vectors stay float32: they are small, and variances underflow.
    """
    stored: dict[str, Tensor] = {}
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point() or tensor.ndim < 2:
            stored[name] = tensor
        elif int8 and tensor.numel() > LARGE_MATRIX and (rounded := _as_int8(tensor)):
            stored[name], stored[name + SCALE] = rounded
        else:
            stored[name] = tensor.half()
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in stored.items()})


def _as_int8(matrix: Tensor) -> tuple[Tensor, Tensor] | None:
    """The whole steps and each channel's step size, unless they would be too coarse."""
    scale = matrix.abs().amax(tuple(range(1, matrix.ndim)), keepdim=True).clamp_min(1e-20) / 127
    steps = (matrix / scale).round()
    too_coarse = (steps * scale - matrix).norm() > MOST_ERROR * matrix.norm()
    return None if too_coarse else (steps.to(torch.int8), scale)


def deserialise(content: bytes) -> dict[str, Tensor]:
    stored = safetensors.torch.load(content)
    return {
        name: tensor * stored[name + SCALE] if name + SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(SCALE)
    }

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
        elif int8 and tensor.numel() > LARGE_MATRIX and int8_error(tensor) <= MOST_ERROR:
            stored[name], stored[name + SCALE] = as_int8(tensor)
        else:
            stored[name] = tensor.half()
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in stored.items()})


def as_int8(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The whole steps, and each output channel's step size."""
    scale = matrix.abs().amax(tuple(range(1, matrix.ndim)), keepdim=True).clamp_min(1e-20) / 127
    return (matrix / scale).round().to(torch.int8), scale


def int8_error(matrix: Tensor) -> float:
    """How far that rounding moves it, as a share of its norm."""
    steps, scale = as_int8(matrix := matrix.detach())
    return float((steps * scale - matrix).norm() / matrix.norm().clamp_min(1e-20))


def is_int8(matrix: Tensor) -> bool:
    """Whether it was stored so."""
    return int8_error(matrix) < 1e-5


def deserialise(content: bytes) -> dict[str, Tensor]:
    stored = safetensors.torch.load(content)
    return {
        name: tensor * stored[name + SCALE] if name + SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(SCALE)
    }

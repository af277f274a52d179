"""How a network's tensors are rounded to go into a weight file, and restored."""

import safetensors.torch
import torch
from torch import Tensor, nn

LARGE_NETWORK = 10_000_000  # parameters
# Smaller matrices, such as first layers and depthwise filters, save little and are sensitive.
LARGE_MATRIX = 50_000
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
        elif int8 and tensor.numel() > LARGE_MATRIX:
            peaks = tensor.abs().amax(tuple(range(1, tensor.ndim)), keepdim=True)
            stored[name + SCALE] = scale = peaks.clamp_min(1e-20) / 127
            stored[name] = (tensor / scale).round().to(torch.int8)
        else:
            stored[name] = tensor.half()
    return safetensors.torch.save({name: t.cpu().contiguous() for name, t in stored.items()})


def deserialise(content: bytes) -> dict[str, Tensor]:
    stored = safetensors.torch.load(content)
    return {
        name: tensor * stored[name + SCALE] if name + SCALE in stored else tensor
        for name, tensor in stored.items()
        if not name.endswith(SCALE)
    }

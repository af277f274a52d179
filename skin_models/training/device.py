"""Choosing where training runs, and in which precision."""

import platform
from contextlib import AbstractContextManager, nullcontext

import torch

from skin_models.errors import TrainingError
from skin_models.models.base import Network


def choose_device(name: str = "auto") -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    present = [kind for kind, found in available.items() if found]
    if name != "auto" and name not in present:
        raise TrainingError(f"This computer has no device “{name}”; it has {', '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"GPU ({torch.cuda.get_device_name(device)})"
    if device.type == "mps":
        return "GPU (Apple MPS)"
    threads = torch.get_num_threads()
    return f"CPU ({platform.machine()}, {threads} thread{'s' * (threads > 1)})"


def training_precision(model: Network) -> torch.dtype:
    """Half precision where the hardware makes it the faster choice."""
    if model.device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    on_cpu = model.device.type == "cpu"
    if on_cpu and model.gains_from_cpu_bfloat16 and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def mixed_precision(model: Network) -> AbstractContextManager[object]:
    precision = training_precision(model)
    if precision == torch.float32:
        return nullcontext()
    return torch.autocast(model.device.type, precision)

"""Taking out of memory the weights that a faster copy stands in for."""

import tempfile
from contextlib import suppress

import numpy as np
import torch
from torch import nn

from skin_models.files import cache_folder

LEAST_SIZE = 100_000


@torch.inference_mode(False)
def page_out(module: nn.Module) -> None:
    """Move its large float32 parameters to a nameless file, from which they are read on use.

    They are replaced and not changed, because another thread may be using them.
    """
    large = [
        (layer, name, weight)
        for layer in module.modules()
        for name, weight in layer.named_parameters(recurse=False)
        if weight.numel() >= LEAST_SIZE
    ]
    if not large:
        return
    # A read-only or full disk only costs some memory.
    with suppress(OSError), tempfile.TemporaryFile(dir=cache_folder("weights")) as file:
        for _, _, weight in large:
            file.write(weight.detach().as_strided([weight.numel()], [1]).numpy().data)
        file.flush()
        mapped = torch.from_numpy(np.memmap(file, np.float32))
        parts = mapped.split([weight.numel() for _, _, weight in large])
        for (layer, name, weight), part in zip(large, parts, strict=True):
            alike = part.as_strided(weight.shape, weight.stride())
            setattr(layer, name, nn.Parameter(alike, weight.requires_grad))

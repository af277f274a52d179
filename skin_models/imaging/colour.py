"""Colour operations on batches shaped (N, 3, H, W) with values in [0, 1]."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from skin_models.imaging.framing import to_square
from skin_models.imaging.reading import Pixels


def to_batch(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) uint8 to (N, 3, H, W) floats, which stay channels-last in memory."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def squares_of(images: Sequence[Pixels], side: int) -> Tensor:
    """Images of any shapes as one batch."""
    # In NumPy, because PyTorch's threads would go on spinning while ONNX Runtime needs the cores.
    squares = np.divide([to_square(image, side) for image in images], 255, dtype=np.float32)
    return torch.from_numpy(squares).permute(0, 3, 1, 2)


def to_grey(images: Tensor) -> Tensor:
    """(N, 1, H, W) luma, by ITU-R BT.601."""
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def shades_of_grey(images: Tensor) -> Tensor:
    """Remove the light's tint, estimated as each channel's Minkowski 6-norm."""
    cubes = images**3
    light = (cubes * cubes).mean((2, 3), keepdim=True).clamp_min(1e-12) ** (1 / 6)
    neutral = light.square().mean(1, keepdim=True).sqrt()
    return (images * (neutral / light)).clamp(0, 1)


def imagenet_standardise(images: Tensor) -> Tensor:
    return standardise(images, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def standardise(images: Tensor, mean: tuple[float, ...], spread: tuple[float, ...]) -> Tensor:
    centre, scale = torch.tensor([mean, spread], device=images.device)[..., None, None]
    return (images - centre) / scale

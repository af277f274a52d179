"""3 × 3 convolution by Lavin and Gray's F(4 × 4, 3 × 3), with a quarter of the multiplications.

torch's CPU kernels multiply directly, and VGG19's wide layers are little else.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE, PATCH = 4, 6
LEAST_CHANNELS = 128  # With fewer, moving the tiles about costs more than is saved.
LEAST_TILES = 32  # With fewer, transforming the kernels does.


def _both_axes(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_OF_PATCHES = _both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_OF_KERNELS = (
    _both_axes([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24**2
)
_TO_TILES = _both_axes(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """`layer(x)` for a padded 3 × 3 layer, by the faster route."""
    count, channels, height, width = x.shape
    direct = not x.is_cpu or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu")
    if direct or channels < LEAST_CHANNELS or count * height * width < LEAST_TILES * TILE**2:
        return layer(x)
    if height % TILE or width % TILE:
        whole_tiles = functional.pad(x, (0, -width % TILE, 0, -height % TILE))
        return convolve(layer, whole_tiles)[:, :, :height, :width]
    return _Convolution.apply(x, layer.weight, layer.bias)


def _patches(x: Tensor) -> Tensor:
    """(N, C, H, W) to (36, tiles, C): the transformed 6 × 6 patch around each 4 × 4 tile."""
    padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    patches = padded.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(4, 5, 0, 1, 2, 3)
    return (_OF_PATCHES @ patches.reshape(PATCH**2, -1)).view(PATCH**2, -1, x.shape[1])


def _convolve(patches: Tensor, weight: Tensor, shape: torch.Size) -> Tensor:
    (count, _, height, width), (outputs, inputs) = shape, weight.shape[:2]
    kernels = (_OF_KERNELS @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, outputs, inputs)
    tiles = _TO_TILES @ (patches @ kernels.mT).flatten(1)
    grid = tiles.view(TILE, TILE, count, height // TILE, width // TILE, outputs)
    return grid.permute(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        patches = _patches(x)
        ctx.save_for_backward(patches, weight)
        return _convolve(patches, weight, x.shape) + bias[:, None, None]

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor]:
        patches, weight = ctx.saved_tensors
        of_x = of_weight = None
        if ctx.needs_input_grad[0]:
            of_x = _convolve(_patches(slopes), weight.flip(2, 3).transpose(0, 1), slopes.shape)
        if ctx.needs_input_grad[1]:
            tiles = slopes.unfold(2, TILE, TILE).unfold(3, TILE, TILE).permute(4, 5, 0, 2, 3, 1)
            spread = (_TO_TILES.T @ tiles.reshape(TILE**2, -1)).view(PATCH**2, -1, len(weight))
            kernels = _OF_KERNELS.T @ (spread.mT @ patches).flatten(1)
            of_weight = kernels.view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
        return of_x, of_weight, slopes.sum((0, 2, 3))

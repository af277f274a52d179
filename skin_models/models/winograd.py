"""3 × 3 convolution by Lavin and Gray's F(4 × 4, 3 × 3), with a quarter of the multiplications.

torch's CPU kernels multiply directly, and VGG19's wide layers are little else.
"""

import math
from collections.abc import Sequence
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


class Convolution(nn.Conv2d):
    """A padded 3 × 3 layer that takes the faster route."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        direct = not x.is_cpu or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu")
        few = count * height * width < LEAST_TILES * TILE**2
        if direct or few or torch.jit.is_tracing() or channels < LEAST_CHANNELS:
            return super().forward(x)
        if height % TILE or width % TILE:
            whole_tiles = functional.pad(x, (0, -width % TILE, 0, -height % TILE))
            return self.forward(whole_tiles)[:, :, :height, :width]
        return _Convolution.apply(x, self.weight, self.bias)


def _kernels(weight: Tensor) -> Tensor:
    """(outputs, inputs, 3, 3) to (36, inputs, outputs)."""
    taps = weight.permute(2, 3, 1, 0)
    return (_OF_KERNELS @ taps.reshape(9, -1)).view(PATCH**2, *taps.shape[2:])


def _patches(x: Tensor) -> Tensor:
    """(N, C, H, W) to (36, tiles, C): the transformed 6 × 6 patch around each 4 × 4 tile."""
    padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    places = _numbered(padded.shape[:3]).unfold(1, PATCH, TILE).unfold(2, PATCH, TILE)
    patches = padded.flatten(0, 2).index_select(0, places.flatten())
    return _each(_OF_PATCHES, patches.view(-1, PATCH**2, x.shape[1])).transpose(0, 1)


def _each(transform: Tensor, tiles: Tensor) -> Tensor:
    """Tile by tile, which stays in the cache and is faster than one wide product."""
    return transform.expand(len(tiles), -1, -1).bmm(tiles)


def _pixels(products: Tensor, shape: torch.Size) -> Tensor:
    count, _, height, width = shape
    tiles = _each(_TO_TILES, products.transpose(0, 1))
    rows = tiles.view(-1, width // TILE, TILE, TILE * tiles.shape[2]).transpose(1, 2)
    return rows.reshape(count, height, width, -1).permute(0, 3, 1, 2)


def _numbered(shape: Sequence[int]) -> Tensor:
    """Picking whole rows of channels by number is quicker than copying a permuted tensor."""
    return torch.arange(math.prod(shape)).view(*shape)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        patches = _patches(x)
        ctx.save_for_backward(patches, weight)
        # Detached, because autograd lets nobody change in place a view that was made here.
        return _pixels(patches @ _kernels(weight), x.shape).add_(bias[:, None, None]).detach()

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor]:
        patches, weight = ctx.saved_tensors
        of_x = of_weight = None
        if ctx.needs_input_grad[0]:
            mirrored = _kernels(weight.flip(2, 3).transpose(0, 1))
            of_x = _pixels(_patches(slopes) @ mirrored, slopes.shape)
        if ctx.needs_input_grad[1]:
            tiles = slopes.unfold(2, TILE, TILE).unfold(3, TILE, TILE).permute(4, 5, 0, 2, 3, 1)
            spread = (_TO_TILES.T @ tiles.reshape(TILE**2, -1)).view(PATCH**2, -1, len(weight))
            kernels = _OF_KERNELS.T @ (spread.mT @ patches).flatten(1)
            of_weight = kernels.view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
        return of_x, of_weight, slopes.sum((0, 2, 3))

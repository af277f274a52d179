"""Anisotropic diffusion (Perona and Malik, 1990) that stops by what it has removed."""

import torch
from torch import Tensor

RATE = 0.12
MOST_STEPS = 20


def diffuse(images: Tensor) -> tuple[Tensor, Tensor]:
    """(N, C, H, W) images with their noise smoothed and their edges kept, and each one's steps.

    An image stops once what it has lost looks Gaussian (its excess kurtosis crosses zero), or no
    longer grows less correlated with what is left: the filter is then removing the picture itself.
    """
    grey = images.mean(1, keepdim=True)
    # Differences well above the median are edges, whatever the image's contrast.
    edge = grey.diff(dim=3).abs().flatten(1).median(1).values.clamp_min(1e-3).view(-1, 1, 1, 1) * 2
    filtered = images.clone(memory_format=torch.contiguous_format)
    steps = torch.zeros(len(images), dtype=torch.long, device=images.device)
    going = torch.arange(len(images), device=images.device)
    last_kurtosis, last_correlation = grey.new_zeros(len(images)), grey.new_ones(len(images))
    for _ in range(MOST_STEPS):
        filtered[going] = smoother = _step(filtered[going], edge[going])
        steps[going] += 1
        left = smoother.mean(1).flatten(1)
        kurtosis, correlation = _noise_statistics(grey[going].flatten(1) - left, left)
        (more,) = torch.where((kurtosis * last_kurtosis >= 0) & (correlation < last_correlation))
        going, last_kurtosis, last_correlation = going[more], kurtosis[more], correlation[more]
        if not len(going):
            break
    return filtered, steps


def _step(images: Tensor, edge: Tensor) -> Tensor:
    result = images.clone()
    for axis in (2, 3):
        difference, length = images.diff(dim=axis), images.shape[axis] - 1
        # The channels share one conductance, so that edges get no coloured fringe.
        flow = difference * (RATE / (1 + (difference.mean(1, keepdim=True) / edge).square()))
        result.narrow(axis, 0, length).add_(flow)
        result.narrow(axis, 1, length).sub_(flow)
    return result


def _noise_statistics(removed: Tensor, left: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, the excess kurtosis of `removed` and its correlation with `left`."""
    removed, left = (
        (rows - rows.mean(1, keepdim=True)) / rows.std(1, keepdim=True).clamp_min(1e-9)
        for rows in (removed, left)
    )
    return removed.square().square().mean(1) - 3, (removed * left).mean(1).abs()

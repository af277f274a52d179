"""A grey image's region of interest by k-means, and its histogram of oriented gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from skin_models.imaging.framing import Map

HOG_SHAPE = (128, 64)
HOG_FEATURES = 3780
MOST_ROUNDS = 50


def darker_cluster(grey: Tensor) -> Tensor:
    """(N, 1, H, W) booleans: k-means on intensity with two clusters, by Lloyd's algorithm."""
    boundaries = [_boundary(pixels) for pixels in grey.flatten(1).numpy(force=True)]
    return grey < grey.new_tensor(boundaries).view(-1, 1, 1, 1)


def _boundary(pixels: Map) -> float:
    """Midway between the two centres. Once the pixels are sorted, a round is only a search."""
    ordered = np.sort(pixels).astype(float)
    sums = np.cumulative_sum(ordered, include_initial=True)
    boundary, dark = sums[-1] / len(ordered), 0
    for _ in range(MOST_ROUNDS):
        dark, before = int(ordered.searchsorted(boundary)), dark
        if dark in (before, len(ordered)):
            break
        boundary = (sums[dark] / dark + (sums[-1] - sums[dark]) / (len(ordered) - dark)) / 2
    return boundary


def hog_features(grey: Tensor) -> Tensor:
    """(N, 1, H, W) to (N, 3780): 105 blocks of 2 × 2 cells, with nine orientations in each."""
    rows = [torch.from_numpy(_hog(window)) for window in _windows(grey)]
    return torch.stack(rows).to(grey.device)


def hog_picture(grey: Tensor) -> Map:
    """For a batch of one, each cell's orientations as a star of lines."""
    return _hog(_windows(grey)[0], visualize=True)[1]


def _windows(grey: Tensor) -> Map:
    windows = functional.interpolate(grey, HOG_SHAPE, mode="bilinear", antialias=True)
    return windows[:, 0].detach().cpu().numpy()


def _hog(window: Map, visualize: bool = False) -> Any:
    from skimage.feature import hog  # Slow to import, and only DVFNet needs it.

    return hog(window, 9, (8, 8), (2, 2), visualize=visualize)

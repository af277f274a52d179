"""A grey image's region of interest by k-means, and its histogram of oriented gradients."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from skin_models.imaging.framing import Map

HOG_SHAPE = (128, 64)
HOG_FEATURES = 3780
MOST_ROUNDS = 50


def darker_cluster(grey: Tensor) -> Tensor:
    """(N, 1, H, W) booleans: k-means on intensity with two clusters, by Lloyd's algorithm."""
    pixels = grey.flatten(1)
    dark = pixels < pixels.mean(1, keepdim=True)
    for _ in range(MOST_ROUNDS):
        centres = [
            (pixels * members).sum(1, keepdim=True) / members.sum(1, keepdim=True).clamp_min(1)
            for members in (dark, ~dark)
        ]
        dark, before = pixels < sum(centres) / 2, dark
        if torch.equal(dark, before):
            break
    return dark.view_as(grey)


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

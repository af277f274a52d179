"""Ranking the columns of a (N, features) table by Shannon entropy."""

import torch
from torch import Tensor

BINS = 16


def _counts(rows: Tensor, labels: Tensor) -> Tensor:
    """(classes, bins, features): a histogram of each column between its own extremes."""
    low, high = rows.aminmax(dim=0)
    bins = ((rows - low) * (BINS / (high - low).clamp_min(1e-9))).byte().clamp_(max=BINS - 1)
    by_class = [bins[labels == label] for label in labels.unique()]
    return torch.stack(
        [torch.stack([(part == index).sum(0) for index in range(BINS)]) for part in by_class]
    ).float()


def _entropy(counts: Tensor, dim: int) -> Tensor:
    return torch.special.entr(counts / counts.sum(dim, keepdim=True)).sum(dim)


def entropy(rows: Tensor, labels: Tensor) -> Tensor:
    """How evenly each feature's values are spread. Noise does well by this measure."""
    return _entropy(_counts(rows, labels).sum(0), 0)


def information_gain(rows: Tensor, labels: Tensor) -> Tensor:
    """How far each feature's entropy falls once the class is known, with classes weighed alike."""
    counts = _counts(rows, labels)
    shares = counts / counts.sum(1, keepdim=True)
    return _entropy(shares.sum(0), 0) - _entropy(shares, 1).mean(0)

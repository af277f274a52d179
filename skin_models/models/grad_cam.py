"""Grad-CAM (Selvaraju et al., 2017), differentiating only the head."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from skin_models.imaging.framing import Map
from skin_models.models.base import Features, SkinModel
from skin_models.models.engine import Engine

# A map whose best evidence for a class is this faint beside its evidence against shows nothing.
FAINT = 0.02
ALL = slice(None)
# By engine, since only a model whose weights can no longer change has one.
_fixed_weights: WeakKeyDictionary[Engine, Tensor] = WeakKeyDictionary()


def channel_weights(model: SkinModel, features: Features, classes: slice = ALL) -> Tensor:
    """(classes, channels): each class's mean gradient at the Grad-CAM layer, for a batch of one."""
    if not (model.linear_head and model.engine):
        return _mean_gradients(model, features, classes)
    if model.engine not in _fixed_weights:
        _fixed_weights[model.engine] = _mean_gradients(model, features, ALL)
    return _fixed_weights[model.engine][classes]


def _mean_gradients(model: SkinModel, features: Features, classes: slice) -> Tensor:
    maps = features[model.grad_cam_layer][0]
    with model.threads(), torch.inference_mode(False), torch.enable_grad():
        # One copy of the image per class gives every class's gradient in one backward pass.
        nudges = maps.new_zeros(len(model.classes[classes]), len(maps)).requires_grad_()
        scores = model.head(model.nudged(features, nudges))[:, classes]
        return torch.autograd.grad(scores.trace(), nudges)[0] / maps[0].numel()


def grad_cams(model: SkinModel, features: Features, classes: slice = ALL) -> Map:
    """(classes, h, w) maps for a batch of one. Each peaks at 1, or is all zeros if it is empty."""
    weights = channel_weights(model, features, classes).numpy(force=True)
    evidence = np.einsum(
        "kc,chw->khw", weights, features[model.grad_cam_layer][0].numpy(force=True)
    )
    peak = evidence.max((1, 2), keepdims=True)
    visible = peak > FAINT * abs(evidence).max((1, 2), keepdims=True) + 1e-9
    return evidence.clip(0) / np.where(visible, peak, np.inf)

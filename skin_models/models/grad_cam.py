"""Grad-CAM (Selvaraju et al., 2017), differentiating only the head."""

import torch
from torch import Tensor

from skin_models.imaging.framing import Map
from skin_models.models.base import Features, SkinModel

# A map whose best evidence for a class is this faint beside its evidence against shows nothing.
FAINT = 0.02
ALL = slice(None)


def channel_weights(model: SkinModel, features: Features, classes: slice = ALL) -> Tensor:
    """(classes, channels): each class's mean gradient at the Grad-CAM layer, for a batch of one."""
    count, layer = len(model.classes[classes]), model.grad_cam_layer
    with torch.inference_mode(False), torch.enable_grad():
        # One copy of the image per class gives every class's gradient in one backward pass.
        copies = {name: maps.expand(count, *maps.shape[1:]) for name, maps in features.items()}
        copies[layer] = copies[layer].clone().requires_grad_()
        (gradients,) = torch.autograd.grad(model.head(copies)[:, classes].trace(), copies[layer])
    return gradients.mean((2, 3))


def grad_cams(model: SkinModel, features: Features, classes: slice = ALL) -> Map:
    """(classes, h, w) maps for a batch of one. Each peaks at 1, or is all zeros if it is empty."""
    maps = features[model.grad_cam_layer][0]
    evidence = torch.einsum("kc,chw->khw", channel_weights(model, features, classes), maps)
    peak = evidence.amax((1, 2), keepdim=True)
    visible = peak > FAINT * evidence.abs().amax((1, 2), keepdim=True) + 1e-9
    return torch.where(visible, evidence.relu() / peak, 0).cpu().numpy()

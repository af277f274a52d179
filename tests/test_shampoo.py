import pytest
import torch

from skin_models.training.optimisation import METHODS
from skin_models.training.shampoo import whitened_groups


def optimiser_for(method, layer):
    whitened = whitened_groups(layer)
    return METHODS[method](
        [
            {"params": [weight], "weight_decay": 0, "channel_groups": whitened.get(weight)}
            for weight in layer.parameters()
        ]
    )


def misfit_after_training(method, rate, groups):
    """A layer copies another, from channels that share most of their variance."""
    torch.manual_seed(0)
    layer, wanted = (torch.nn.Conv2d(64, 64, 1, groups=groups, bias=False) for _ in range(2))
    x = 3 * torch.randn(8, 1, 8, 8) * torch.randn(64, 1, 1) + torch.randn(8, 64, 8, 8)
    optimiser, target = optimiser_for(method, layer), wanted(x).detach()
    for step in range(60):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / 60)
        optimiser.zero_grad()
        (misfit := (layer(x) - target).square().mean()).backward()
        optimiser.step()
    return misfit.item()


@pytest.mark.parametrize("groups", [1, 2])
def test_shampoo_beats_adamw_on_correlated_channels(groups):
    shampoo, adamw = (
        min(misfit_after_training(method, rate, groups) for rate in (0.01, 0.03, 0.1, 0.3))
        for method in ("shampoo", "adamw")
    )
    assert shampoo < adamw / 2


def test_depthwise_filters_and_biases_take_adamws_steps():
    results = []
    for method in ("shampoo", "adamw"):
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(32, 32, 3, groups=32)
        layer(torch.randn(2, 32, 5, 5)).square().sum().backward()
        optimiser_for(method, layer).step()
        results.append(layer.state_dict())
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("gradient", [0, torch.inf])
def test_an_empty_or_overflowed_gradient_moves_nothing(gradient):
    layer, scaler = torch.nn.Linear(16, 16), torch.amp.GradScaler("cpu")
    optimiser, before = optimiser_for("shampoo", layer), layer.weight.detach().clone()
    scaler.scale(gradient * layer(torch.ones(16)).sum()).backward()
    scaler.unscale_(optimiser)
    scaler.step(optimiser)
    assert torch.equal(layer.weight, before)

"""A convolution and its ReLU, traced so that an engine carries them out in 8-bit integers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.models.integer_linear import TOP, constant
from skin_models.models.storage import MOST_ERROR, as_int8, int8_error

MIDDLE = 128
HEADROOM = 1.5  # over the sample's largest value. More would coarsen the steps; less would clip.


class IntegerConvolution:
    """Its step sizes are fixed beforehand, from what the layer makes of a sample."""

    def __init__(self, layer: nn.Module, sample: Tensor) -> None:
        self.weight: Tensor = layer.get_parameter("weight")
        self.bias, self.own = layer.get_parameter("bias"), None
        outputs, inputs = self.weight.shape[:2]
        if inputs == outputs and int8_error(self.weight) > MOST_ERROR:
            # A near-identity: what each channel keeps of itself would swamp the other weights.
            self.weight = self.weight.clone()
            centres = self.weight[:, :, 1, 1].diagonal()
            self.own = centres.clone()[:, None, None]
            centres.zero_()
        sums = functional.conv2d(sample, self.weight, self.bias, padding=1)
        self.input_step = _step(sample, TOP)
        self.step = _step(sums, TOP) if self.own is None else _step(sums.abs(), TOP - MIDDLE)

    def __call__(self, x: Tensor) -> Tensor:
        x = _Rounded.apply(x, self.input_step, 0)
        sums = functional.conv2d(x, _Stored.apply(self.weight, self), self.bias, padding=1)
        if self.own is None:
            return _Rounded.apply(sums, self.step, 0)  # With no level below zero, it is a ReLU.
        return (_Rounded.apply(sums, self.step, MIDDLE) + self.own * x).relu()


def _step(values: Tensor, levels: int) -> float:
    """To two figures, so that every CPU finds the same one."""
    return float(f"{max(HEADROOM * float(values.max()), 1e-6) / levels:.2g}")


class _Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, step: float, zero: int) -> Tensor:
        return (x / step).round().clamp(-zero, TOP - zero) * step

    @staticmethod
    def symbolic(graph: Any, x: Any, step: float, zero: int) -> Any:
        scale = constant(graph, step, torch.float32), constant(graph, zero)
        return graph.op("DequantizeLinear", graph.op("QuantizeLinear", x, *scale), *scale)


class _Stored(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, layer: IntegerConvolution) -> Tensor:
        return weight.clone()

    @staticmethod
    def symbolic(graph: Any, weight: Any, layer: IntegerConvolution) -> Any:
        steps, sizes = as_int8(layer.weight)
        steps, sizes = constant(graph, steps, torch.int8), sizes.flatten()
        scale = constant(graph, sizes, torch.float32), constant(graph, 0 * sizes, torch.int8)
        return graph.op("DequantizeLinear", steps, *scale, axis_i=0).setType(weight.type())

"""Dense layers that an engine multiplies in 8-bit integers, if their weights were stored so."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.models.storage import as_int8, int8_error

TOP, MIDDLE = 255, 128
LEAST_GELU, GELU_ZERO = -0.17, 32  # its lowest value, and the level that stands for zero


class IntegerLinear(nn.Linear):
    """For normalised inputs, which can share one step size over the whole map."""

    rounds = False

    def __init__(self, like: nn.Linear) -> None:
        """It takes over the parameters of `like`."""
        super().__init__(like.in_features, like.out_features, device="meta")
        self.weight, self.bias = like.weight, like.bias

    def freeze(self) -> None:
        self.rounds = int8_error(self.weight) < 1e-5

    def forward(self, x: Tensor) -> Tensor:
        return self.traced(x) if self.rounds and torch.jit.is_tracing() else super().forward(x)

    def traced(self, x: Tensor) -> Tensor:
        return _Product.apply(x, self.weight, self) + self.bias

    def product(self, graph: Any, x: Any, steps: Tensor, sizes: Any) -> Any:
        # With inputs about the middle level, signed weights would overflow AVX2's 16-bit sums.
        weight, zero = (_constant(graph, value) for value in (steps.int() + MIDDLE, MIDDLE))
        return graph.op("com.microsoft::DynamicQuantizeMatMul", x, weight, sizes, zero)


class IntegerLinearAfterGelu(IntegerLinear):
    """A few of these inputs are huge, so each position gets a step size of its own."""

    def traced(self, x: Tensor) -> Tensor:
        step = (x.amax(-1, keepdim=True) / (TOP - GELU_ZERO)).clamp_min(-LEAST_GELU / GELU_ZERO)
        return _Product.apply(x / step, self.weight, self) * step + self.bias

    def product(self, graph: Any, x: Any, steps: Tensor, sizes: Any) -> Any:
        one, zero = _constant(graph, 1, torch.float32), _constant(graph, GELU_ZERO)
        levels, weight = (
            graph.op("QuantizeLinear", x, one, zero),
            _constant(graph, steps, torch.int8),
        )
        return graph.op("com.microsoft::MatMulIntegerToFloat", levels, weight, one, sizes, zero)


def _constant(graph: Any, value: Tensor | int, kind: torch.dtype = torch.uint8) -> Any:
    return graph.op("Constant", value_t=torch.as_tensor(value).to(kind).contiguous())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, layer: IntegerLinear) -> Tensor:
        return functional.linear(x, weight)

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, layer: IntegerLinear) -> Any:
        steps, sizes = as_int8(layer.weight)
        product = layer.product(graph, x, steps.T, _constant(graph, sizes[:, 0], torch.float32))
        return product.setType(x.type().with_sizes([*x.type().sizes()[:-1], layer.out_features]))

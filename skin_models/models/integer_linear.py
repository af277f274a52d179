"""Dense layers that an engine multiplies in 8-bit integers, if their weights were stored so."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.models.storage import as_int8, is_int8

TOP = 255
LEAST_GELU = -0.17


class IntegerLinear(nn.Linear):
    """A few inputs are huge, so each position gets a step size of its own."""

    rounds = False
    zero = 80  # the level that stands for it. At the middle one, AVX2's 16-bit sums would overflow.

    def __init__(self, like: nn.Linear) -> None:
        """It takes over the parameters of `like`."""
        super().__init__(like.in_features, like.out_features, device="meta")
        self.weight, self.bias = like.weight, like.bias

    def freeze(self) -> None:
        self.rounds = is_int8(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.rounds and torch.jit.is_tracing()):
            return super().forward(x)
        step = self.step(x)
        return _Product.apply(x / step, self.weight, self) * step + self.bias

    def step(self, x: Tensor) -> Tensor:
        return (x.abs().amax(-1, keepdim=True) / self.zero).clamp_min(1e-12)


class IntegerLinearAfterGelu(IntegerLinear):
    zero = 32

    def step(self, x: Tensor) -> Tensor:
        step = x.amax(-1, keepdim=True) / (TOP - self.zero)
        return step.clamp_min(-LEAST_GELU / self.zero)


def constant(graph: Any, value: Tensor | float, kind: torch.dtype = torch.uint8) -> Any:
    return graph.op("Constant", value_t=torch.as_tensor(value).to(kind).contiguous())


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, layer: IntegerLinear) -> Tensor:
        return functional.linear(x, weight)

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, layer: IntegerLinear) -> Any:
        steps, sizes = as_int8(layer.weight)
        one, zero = constant(graph, 1, torch.float32), constant(graph, layer.zero)
        product = graph.op(
            "com.microsoft::MatMulIntegerToFloat",
            graph.op("QuantizeLinear", x, one, zero),
            constant(graph, steps.T, torch.int8),
            one,
            constant(graph, sizes[:, 0], torch.float32),
            zero,
        )
        return product.setType(x.type().with_sizes([*x.type().sizes()[:-1], layer.out_features]))

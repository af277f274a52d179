"""The extreme learning machine: a fixed random sigmoid layer, and a closed-form output layer."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class ExtremeLearningMachine(nn.Module):
    """(N, features) to (N, classes). Hidden weights are random signs, stored one bit each."""

    sign_bits: Tensor
    hidden_bias: Tensor
    hidden_weight: Tensor
    ridge: Tensor

    def __init__(self, features: int, units: int, classes: int) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("sign_bits", torch.randint(256, (units, -(-features // 8))).byte())
        self.register_buffer("hidden_bias", torch.randn(units) / 2)
        self.register_buffer("hidden_weight", self._unpack(), persistent=False)
        self.register_buffer("ridge", torch.zeros(()))
        self.output = nn.Linear(units, classes)
        self.register_load_state_dict_post_hook(_unpack_after_loading)

    def _unpack(self) -> Tensor:
        bits = (torch.arange(256)[:, None] >> torch.arange(8)) & 1
        weights_of_byte = ((2 * bits - 1) / self.features**0.5).to(self.sign_bits.device)
        weights = functional.embedding(self.sign_bits.int(), weights_of_byte)
        return weights.flatten(1)[:, : self.features]

    def sums(self, features: Tensor) -> Tensor:
        # Casting so large a matrix to half precision at every step would cost more than it saves.
        with torch.autocast(features.device.type, enabled=False):
            return functional.linear(features.float(), self.hidden_weight, self.hidden_bias)

    def hidden(self, features: Tensor) -> Tensor:
        return _activation(self.sums(features))

    def read(self, sums: Tensor) -> Tensor:
        return self.output(_activation(sums))

    def forward(self, features: Tensor) -> Tensor:
        return self.read(self.sums(features))

    @torch.no_grad()
    def fit(
        self,
        train: Iterable[tuple[Tensor, Tensor]],
        val: Iterable[tuple[Tensor, Tensor]],
        ridges: Sequence[float],
    ) -> None:
        """Solve for one-hot targets with each ridge, keeping the best on val. 0 is H⁺T.

        Only HᵀH and HᵀT are kept, so memory does not grow with the number of samples.
        """
        classes, units = self.output.weight.shape
        gram = torch.zeros(units + 1, units + 1, dtype=torch.float64)
        moments = torch.zeros(units + 1, classes, dtype=torch.float64)
        for features, labels in train:
            design = self._design(features)
            gram.addmm_(design.T, design)
            moments.addmm_(design.T, functional.one_hot(labels.cpu(), classes).double())
        samples = gram[-1, -1]
        held_out = [(self._design(features), labels.cpu()) for features, labels in val]
        val_design, val_labels = (torch.cat(parts) for parts in zip(*held_out, strict=True))

        def solve(ridge: float) -> Tensor:
            if ridge == 0:
                return torch.linalg.pinv(gram, hermitian=True) @ moments
            return torch.linalg.solve(gram + ridge * samples * torch.eye(units + 1), moments)

        def balanced_error(ridge: float) -> float:
            errors = val_design @ solutions[ridge] - functional.one_hot(val_labels, classes)
            return float((errors.square().sum(1) / val_labels.bincount()[val_labels]).sum())

        solutions = {ridge: solve(ridge) for ridge in ridges}
        best = min(ridges, key=balanced_error)
        self.ridge.fill_(best)
        self.output.weight.copy_(solutions[best][:-1].T.float())
        self.output.bias.copy_(solutions[best][-1].float())

    def _design(self, features: Tensor) -> Tensor:
        return functional.pad(self.hidden(features).cpu().double(), (0, 1), value=1)


def _activation(sums: Tensor) -> Tensor:
    return sums.sigmoid() - 0.5  # Centred for a better-conditioned solve; the bias absorbs it.


def _unpack_after_loading(machine: ExtremeLearningMachine, _keys: Any) -> None:
    machine.hidden_weight = machine._unpack()

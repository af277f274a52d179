"""The Butterfly Optimization Algorithm (Arora and Singh, 2019), as a search for features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Cost = Callable[[Tensor], float]  # of a (features,) boolean mask

FIRST_MODALITY, POWER_EXPONENT, SWITCH_PROBABILITY = 0.01, 0.1, 0.8
FEATURE_CHARGE = 0.05  # the cost of keeping every feature, beside an error from 0 to 1
LEAST_SHARE = 0.25  # On a small held-out set, a handful of features could win by luck.
RIDGE = 1.0


@dataclass(frozen=True)
class Search:
    kept: Tensor  # (features,) booleans
    best_costs: Tensor  # at the start, and after each iteration


def butterfly_search(
    cost: Cost, features: int, butterflies: int, iterations: int
) -> Iterator[Search]:
    """The best subset after each iteration.

    A butterfly is a point in the unit cube, and keeps the features where it is past half-way.
    """
    positions = torch.rand(butterflies, features)
    costs = torch.tensor([cost(position > 0.5) for position in positions])
    best_costs, modality = [costs.min()], FIRST_MODALITY
    for _ in range(iterations):
        for index, position in enumerate(positions):
            fragrance = modality * costs[index] ** POWER_EXPONENT
            if torch.rand(()) < SWITCH_PROBABILITY:
                towards, away_from = positions[costs.argmin()], position
            else:
                towards, away_from = positions[torch.randint(butterflies, (2,))]
            step = (torch.rand(features) ** 2 * towards - away_from) * fragrance
            moved = (position + step).clamp(0, 1)
            if (moved_cost := cost(moved > 0.5)) <= costs[index]:
                positions[index], costs[index] = moved, moved_cost
        modality += 0.025 / (modality * iterations)
        best_costs.append(costs.min())
        yield Search(positions[costs.argmin()] > 0.5, torch.stack(best_costs))


def held_out_cost(train: tuple[Tensor, Tensor], held_out: tuple[Tensor, Tensor]) -> Cost:
    """A ridge classifier's class-balanced error on held-out rows, plus a charge per feature.

    The rows are standardised. Their products are summed once, so a subset costs one small solve.
    """
    (rows, labels), (held_rows, held_labels) = train, held_out
    gram = rows.T @ rows / len(rows) + RIDGE * torch.eye(rows.shape[1])
    moments = rows.T @ functional.one_hot(labels).float() / len(rows)
    weights = 1 / held_labels.bincount()[held_labels]
    weights /= weights.sum()

    def cost(kept: Tensor) -> float:
        if kept.float().mean() < LEAST_SHARE:
            return 1 + FEATURE_CHARGE
        chosen = kept.nonzero()[:, 0]
        factor = torch.linalg.cholesky(gram.index_select(0, chosen).index_select(1, chosen))
        solution = torch.zeros_like(moments)
        solution[chosen] = torch.cholesky_solve(moments[chosen], factor)
        wrong = (held_rows @ solution).argmax(1) != held_labels
        return float(weights[wrong].sum() + FEATURE_CHARGE * kept.float().mean())

    return cost

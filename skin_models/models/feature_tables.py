"""What the two models that select from a table of features have in common."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.models.views import Panel, to_map

KEPT_SCALE = ("dropped", "kept, and strong in this image")


class Standardiser(nn.Module):
    """Gives each column of (N, features) a mean of 0 and a spread near 1 on the training rows."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    def fit(self, rows: Tensor, widths: tuple[int, ...]) -> Tensor:
        """The standardised rows. `widths` are those of the branches that the columns came from."""
        spread, mean = torch.std_mean(rows, 0, correction=0)
        # Without a floor, a feature that seldom fired in training would explode when it did.
        floored = torch.cat([part + 0.1 * part.mean() + 1e-6 for part in spread.split(widths)])
        self.mean.copy_(mean)
        self.spread.copy_(floored)
        return (rows - mean) / floored

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean.to(rows.device)) / self.spread.to(rows.device)


def kept_panel(name: str, standardised: Tensor, kept: Tensor) -> Panel:
    """A cell for each feature: darkest if it was dropped, else brighter the stronger it is."""
    cells = (0.35 + 0.65 * standardised.sigmoid() ** 2) * kept
    columns = round((len(cells) * 4 / 3) ** 0.5)
    grid = functional.pad(cells, (0, -len(cells) % columns)).view(-1, columns)
    return Panel(name, to_map(grid), "strength", f"{kept.sum():,} of {len(kept):,} kept", peak=1)

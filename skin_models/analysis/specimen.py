"""An image, and what can be said of it whichever model answers."""

from functools import cached_property
from typing import Literal, get_args

import numpy as np
import torch

from skin_models.analysis.zones import Zones
from skin_models.errors import NotDermoscopyError, SkinModelsError
from skin_models.imaging import quality
from skin_models.imaging.colour import squares_of
from skin_models.imaging.framing import from_square, to_square
from skin_models.imaging.quality import quality_warnings
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask, largest_region
from skin_models.models.base import SkinModel
from skin_models.models.card import Card
from skin_models.models.consensus import Consensus
from skin_models.models.helpers import DERMOSCOPY, LOOKS, Gate, Outliner
from skin_models.models.weights import shared_helper

Origin = Literal["photograph", "synthetic", "edited"]
UNGATED = "This model's own images are not all dermoscopy, so it classifies any picture unchecked."


class Specimen:
    def __init__(self, image: Pixels, origin: Origin = "photograph") -> None:
        if origin not in get_args(Origin):
            raise SkinModelsError(f"The origin must be one of {', '.join(get_args(Origin))}.")
        self.image, self.origin = image, origin
        self._squares: dict[int, Pixels] = {}

    def square(self, side: int) -> Pixels:
        if side not in self._squares:
            self._squares[side] = to_square(self.image, side)
        return self._squares[side]

    def input_for(self, model: SkinModel) -> Pixels:
        """A model of models makes each member's square itself."""
        return self.image if isinstance(model, Consensus) else self.square(model.options.side)

    @cached_property
    def looks(self) -> str:
        """What the gate takes it for: a key of `LOOKS`."""
        return shared_helper(Gate).looks(self.image)

    @cached_property
    def outline(self) -> Mask:
        """True inside the lesion, in the shape of `image`. All false if none is found."""
        return find_outline(shared_helper(Outliner), self.image)

    @cached_property
    def zones(self) -> Zones:
        return Zones(self.image, self.outline)

    @cached_property
    def warnings(self) -> list[str]:
        return quality_warnings(self.image, self.square(quality.SIDE))

    def admit(self, card: Card, force: bool = False) -> list[str]:
        """How it got past the gate, if that needs saying. What is not dermoscopy is refused."""
        if self.origin in ("synthetic", "edited"):
            return [f"This picture is {self.origin}, so it skipped the check for dermoscopy."]
        if not card.gated:
            return [UNGATED]
        if self.looks == DERMOSCOPY:
            return []
        reason = f"This looks like {LOOKS[self.looks]}, not dermoscopy"
        if not force:
            raise NotDermoscopyError(f"{reason}, so it was not classified.")
        return [f"{reason}. It was classified anyway: the answer may mean nothing."]


@torch.no_grad()
def find_outline(network: Outliner, image: Pixels) -> Mask:
    logits = network.classify(network.infer(squares_of([image], network.side)))
    return largest_region(from_square(np.asarray(logits[0, 0]), *image.shape[:2]) > 0)

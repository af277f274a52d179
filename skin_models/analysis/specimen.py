"""An image, and what can be said of it whichever model answers."""

from functools import cached_property
from typing import Literal

import numpy as np
import torch

from skin_models.errors import NotDermoscopyError
from skin_models.imaging.colour import squares_of
from skin_models.imaging.framing import from_square
from skin_models.imaging.quality import quality_warnings
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask, largest_region
from skin_models.models.card import Card
from skin_models.models.helpers import DERMOSCOPY, LOOKS, Gate, Outliner
from skin_models.models.weights import shared_helper

Origin = Literal["photograph", "synthetic", "edited"]
UNGATED = "This model's own images are not all dermoscopy, so it classifies any picture unchecked."


class Specimen:
    def __init__(self, image: Pixels, origin: Origin = "photograph") -> None:
        self.image, self.origin = image, origin

    @cached_property
    def looks(self) -> str:
        """What the gate takes it for: a key of `LOOKS`."""
        return shared_helper(Gate).looks(squares_of([self.image], Gate.side))

    @cached_property
    def outline(self) -> Mask:
        """True inside the lesion, in the shape of `image`. All false if none is found."""
        return find_outline(shared_helper(Outliner), self.image)

    @cached_property
    def _warnings(self) -> list[str]:
        return quality_warnings(self.image)

    def admit(self, card: Card, force: bool = False) -> list[str]:
        """The notices that go with an answer. Unless forced, it refuses what is not dermoscopy."""
        if self.origin in ("synthetic", "edited"):
            skipped = f"This picture is {self.origin}, so it skipped the check for dermoscopy."
            return [skipped, *self._warnings]
        if not card.gated:
            return [UNGATED, *self._warnings]
        if self.looks == DERMOSCOPY:
            return self._warnings
        reason = f"This looks like {LOOKS[self.looks]}, not dermoscopy"
        if not force:
            raise NotDermoscopyError(f"{reason}, so it was not classified.")
        return [
            f"{reason}. It was classified anyway: the answer may mean nothing.",
            *self._warnings,
        ]


@torch.no_grad()
def find_outline(network: Outliner, image: Pixels) -> Mask:
    logits = network.classify(network.features(squares_of([image], network.side)))
    return largest_region(from_square(np.asarray(logits[0, 0]), *image.shape[:2]) > 0)

"""The six models' answers, combined with weights fitted on val."""

from collections.abc import Sequence
from typing import ClassVar, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from skin_models.data.diagnoses import full_name
from skin_models.models.base import About, Features, Options, SkinModel
from skin_models.models.recipe import MEMBERS, Fit, Recipe
from skin_models.models.views import View

LEAST_VOTE = 1e-4  # No model is right often enough to veto a class with less.
SHARED_MISTAKES = (
    "The models share their training images, and some learned from others, so they can be wrong "
    "together."
)


class ConsensusOptions(Options, frozen=True):
    members: dict[str, str]  # each shipped model's id, and the SHA-256 of its weights
    titles: tuple[str, ...]
    flips: bool = False  # a vote is the mean answer to the image and its three mirror images

    @property
    def mirrorings(self) -> list[tuple[int, ...]]:
        """The axes of an image to reverse for each further look at it."""
        return [(0,), (1,), (0, 1)] if self.flips else []


def as_votes(probabilities: Sequence[Tensor]) -> Features:
    """`votes` (N, members, classes), from each member's (N, classes) probabilities."""
    return {"votes": torch.stack(list(probabilities), 1)}


class Consensus(SkinModel):
    """A weighted geometric mean. Its file holds the weights alone; loading adds the `members`."""

    about = About(
        id="consensus",
        title="Combined models",
        summary=f"A weighted vote of the other six, each asked four ways up. {SHARED_MISTAKES}",
        citation="",
        claimed_accuracy=None,
        preprocessing="Each member takes its own square, and its own preprocessing",
        grad_cam_note="It is the weighted mean of the models' maps, some of them coarser.",
    )
    options_type = ConsensusOptions
    branches = ()
    exportable = False  # Its members have engines of their own.
    recipes: ClassVar = {
        "full": Recipe(starting_weights=MEMBERS, options={}, stages=(Fit(name="vote", epochs=1),))
    }
    options: ConsensusOptions

    def __init__(self, classes: Sequence[str], options: ConsensusOptions) -> None:
        super().__init__(classes, options)
        count = len(options.members)
        self.log_weights = nn.Parameter(torch.full((count,), 1 / count).log())
        self.members = nn.ModuleList()

    def voters(self) -> list[SkinModel]:
        return [cast(SkinModel, member) for member in self.members]

    def shares(self) -> list[float]:
        return self.log_weights.detach().softmax(0).tolist()

    def preprocess(self, images: Tensor) -> Tensor:
        return images

    def trunk(self, inputs: Tensor, without: str | None = None) -> Features:
        def answer(member: SkinModel) -> Tensor:
            side = member.options.side
            resized = functional.interpolate(inputs, side, mode="bilinear", antialias=True)
            flipped = (resized.flip([2 + n for n in axes]) for axes in self.options.mirrorings)
            return torch.stack([member(look).softmax(1) for look in (resized, *flipped)]).mean(0)

        return as_votes([answer(member) for member in self.voters()])

    def embedding(self, features: Features) -> Tensor:
        return features["votes"].clamp_min(LEAST_VOTE).log().flatten(1)

    def classify(self, features: Features) -> Tensor:
        evidence = self.embedding(features).view_as(features["votes"])
        return torch.einsum("m,nmk->nk", self.log_weights.exp(), evidence)

    def layer_view(self, features: Features) -> View:
        top = int(self.head(features)[0].argmax())
        mirrored = ", averaged over the image and its mirror images" * self.options.flips
        return View(
            "votes",
            f"Each model's probability of {full_name(self.classes[top])}",
            f"With equally common diagnoses{mirrored}. {SHARED_MISTAKES} The Compare tab shows "
            "their heatmaps side by side.",
            bars=dict(zip(self.options.titles, features["votes"][0, :, top].tolist(), strict=True)),
        )

    def own_views(self, features: Features) -> list[View]:
        return [
            View(
                "vote-weights",
                "How much each model's vote counts",
                "Fitted on val, and the same for every image. A weak model can still count if its "
                "mistakes differ from the others'.",
                bars=dict(zip(self.options.titles, self.shares(), strict=True)),
            )
        ]

    def departures(self) -> list[str]:
        return []

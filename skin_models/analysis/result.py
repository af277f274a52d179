"""One image through one model."""

from functools import cached_property

import torch

from skin_models.analysis.prediction import run_model
from skin_models.analysis.transforms import spectrum_views, wavelet_view
from skin_models.data.diagnoses import full_name
from skin_models.errors import SkinModelsError
from skin_models.imaging.framing import Map, from_square, to_square
from skin_models.imaging.reading import Pixels
from skin_models.imaging.wavelets import LEVELS
from skin_models.models.grad_cam import grad_cams
from skin_models.models.views import Panel, View
from skin_models.models.weights import Trained


class Analysis:
    """The answer, computed at once, and the views, computed from the same pass when asked for."""

    def __init__(self, image: Pixels, trained: Trained) -> None:
        self.image = image
        self.model, self.card = trained.model, trained.card
        with torch.inference_mode(False):
            square = to_square(image, self.model.options.side)
            self._features, probabilities = run_model(self.model, [square])
        self.probabilities: dict[str, float] = dict(
            zip(self.model.classes, probabilities[0].tolist(), strict=True)
        )

    def __repr__(self) -> str:
        return f"<Analysis by {self.card.model}: {self.top} {self.probabilities[self.top]:.2f}>"

    @property
    def ranking(self) -> list[str]:
        """The classes, from the most probable down."""
        return sorted(self.probabilities, key=lambda label: -self.probabilities[label])

    @property
    def top(self) -> str:
        return self.ranking[0]

    @cached_property
    def _grad_cams(self) -> dict[str, Map]:
        return dict(zip(self.model.classes, grad_cams(self.model, self._features), strict=True))

    def grad_cam(self, label: str | None = None) -> Map:
        """A (height, width) map in [0, 1] over `image`, for a class or for the top answer.

        It is zero where the model did not look, and everywhere if nothing speaks for the class.
        """
        if label is not None and label not in self.probabilities:
            known = ", ".join(self.probabilities)
            raise SkinModelsError(f"This model has no class “{label}”: choose from {known}.")
        heat = from_square(self._grad_cams[label or self.top], *self.image.shape[:2])
        return heat / heat.max() if heat.any() else heat

    def grad_cam_view(self) -> View:
        """A panel for each class, in the order of `ranking`."""
        return View(
            "grad-cam",
            "Where the model looked (Grad-CAM)",
            "Bright areas raised this diagnosis's score, most of all at the cross. Each map is "
            "scaled to its own peak. It is no excision margin, and no proof of the answer. "
            f"{self.model.about.grad_cam_note}".strip(),
            [Panel(full_name(label), self._grad_cams[label], "evidence") for label in self.ranking],
            scale=("no support", "most support"),
        )

    @torch.no_grad()
    def layer_view(self) -> View:
        return self.model.layer_view(self._features)

    @torch.no_grad()
    def own_views(self) -> list[View]:
        return self.model.own_views(self._features)

    def views(self, wavelet: str = "haar", levels: tuple[int, ...] = LEVELS) -> list[View]:
        return [
            self.grad_cam_view(),
            self.layer_view(),
            *(wavelet_view(self.image, wavelet, level) for level in levels),
            *spectrum_views(self.image),
            *self.own_views(),
        ]

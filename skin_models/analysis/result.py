"""One image through one model."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import torch

from skin_models.analysis.answer import Answer
from skin_models.analysis.case_mix import EQUAL, CaseMix
from skin_models.analysis.deletion import deletion_view
from skin_models.analysis.measurements import Measurements, measure, measurement_view
from skin_models.analysis.prediction import probabilities_from, run_model, votes_on
from skin_models.analysis.specimen import Specimen
from skin_models.analysis.transforms import image_views
from skin_models.analysis.zones import HeatShares
from skin_models.data.diagnoses import full_name
from skin_models.errors import SkinModelsError
from skin_models.imaging.framing import Map, from_square
from skin_models.imaging.shapes import Mask
from skin_models.imaging.wavelets import LEVELS
from skin_models.models.consensus import Consensus
from skin_models.models.engine import one_thread
from skin_models.models.grad_cam import ALL, grad_cams
from skin_models.models.views import Panel, View
from skin_models.models.weights import Trained


@cache
def _spare_threads(_process: int) -> ThreadPoolExecutor:
    """For each process, because a forked child has its parent's pool but none of its threads."""
    # A lasting thread with OpenMP helpers of its own would halve the speed of every other's.
    return ThreadPoolExecutor(initializer=one_thread)


class Analysis(Answer):
    """The answer, computed at once, and the views, computed from the same pass when asked for.

    `members` saves the consensus from running its models again, if that has been done.
    """

    def __init__(
        self,
        specimen: Specimen,
        trained: Trained,
        force: bool = False,
        case_mix: CaseMix = EQUAL,
        members: Sequence["Analysis"] = (),
    ) -> None:
        self.specimen, self.image, self.model = specimen, specimen.image, trained.model
        self.members = members or [Analysis(specimen, one, force) for one in trained.members]
        self._class_maps: dict[str, Map] = {}  # The copies of `under` share it.
        # An engine leaves a second core half idle, so the gate runs beside it.
        admitted = _spare_threads(os.getpid()).submit(specimen.admit, trained.card, force)
        with torch.inference_mode(False):
            square = specimen.input_for(self.model)
            if not self.model.engine:  # PyTorch's threads would stall beside the gate's.
                admitted.result()
            if isinstance(self.model, Consensus):
                upright = [member.evenly[None] for member in self.members]
                self._features = votes_on(self.model, [self.image], upright)
                evenly = probabilities_from(self.model, self._features)
            else:
                self._features, evenly = run_model(self.model, [square])
        super().__init__(trained.card, evenly[0], case_mix, [*admitted.result(), *trained.notices])

    @property
    def notices(self) -> list[str]:
        return [*self._notices, *self.specimen.warnings]

    @torch.no_grad()
    def embedding(self) -> Map:
        return self.model.embedding(self._features)[0].numpy()

    def _maps(self, classes: slice) -> Map:
        """All the classes' maps are made together and kept; one alone is quicker still."""
        if self._class_maps:
            return np.array([self._class_maps[label] for label in self.model.classes[classes]])
        if isinstance(self.model, Consensus):
            votes = [member._maps(classes) for member in self.members]
            grid = (max(cells.shape[-1] for cells in votes),) * 2
            resized = np.array([[cv2.resize(one, grid) for one in cells] for cells in votes])
            maps = np.average(resized, 0, self.model.shares()).astype(np.float32)
            maps /= maps.max((1, 2), keepdims=True).clip(1e-9)
        else:
            maps = grad_cams(self.model, self._features, classes)
        if classes == ALL:
            self._class_maps.update(dict(zip(self.model.classes, maps, strict=True)))
        return maps

    def _cells(self, label: str | None, alone: bool = False) -> Map:
        if label is not None and label not in self.probabilities:
            known = ", ".join(self.probabilities)
            raise SkinModelsError(f"This model has no class “{label}”: choose from {known}.")
        index = self.model.classes.index(label or self.top)
        return self._maps(slice(index, index + 1))[0] if alone else self._maps(ALL)[index]

    def grad_cam(self, label: str | None = None) -> Map:
        """A (height, width) map in [0, 1] over `image`, for a class or for the top answer.

        It is zero where the model did not look, and everywhere if nothing speaks for the class.
        """
        heat = from_square(self._cells(label, alone=True), *self.image.shape[:2])
        return np.divide(heat, heat.max() or 1, out=heat)

    def grad_cam_view(self) -> View:
        """A panel for each class, in the order of `ranking`."""
        return View(
            "grad-cam",
            "Where the model looked (Grad-CAM)",
            "Bright areas raised this diagnosis's score, most of all at the cross. Each map is "
            "scaled to its own peak. It is no excision margin, and no proof of the answer. "
            f"{self.model.about.grad_cam_note}".strip(),
            [Panel(full_name(label), self._cells(label), "evidence") for label in self.ranking],
            scale=("no support", "most support"),
        )

    @property
    def outline(self) -> Mask:
        return self.specimen.outline

    def heat_shares(self, label: str | None = None) -> HeatShares | None:
        """Where a Grad-CAM's heat lies. None if the map is empty."""
        return self.specimen.zones.shares(self._cells(label))

    def deletion_view(self, label: str | None = None) -> View:
        """It runs the model some twenty times, so `views` leaves it out."""
        cells = self._cells(label)
        return deletion_view(self.model, self.image, self.outline, label or self.top, cells)

    def measurements(self, width_mm: float | None = None) -> Measurements | None:
        return measure(self.image, self.outline, width_mm)

    @torch.no_grad()
    def layer_view(self) -> View:
        return self.model.layer_view(self._features)

    @torch.no_grad()
    def own_views(self) -> list[View]:
        return self.model.own_views(self._features)

    def views(
        self, wavelet: str = "haar", levels: tuple[int, ...] = LEVELS, width_mm: float | None = None
    ) -> list[View]:
        return [
            self.grad_cam_view(),
            self.layer_view(),
            *image_views(self.image, wavelet, levels),
            *self.own_views(),
            measurement_view(self.image, self.outline, width_mm),
        ]

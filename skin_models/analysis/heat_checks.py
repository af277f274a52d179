"""Two checks on a heatmap: where its heat lies, and whether that area matters to the model."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin_models.analysis.prediction import run_model
from skin_models.data.diagnoses import full_name
from skin_models.imaging.framing import Map, seen_window, to_square
from skin_models.imaging.quality import surround
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask
from skin_models.models.base import SkinModel
from skin_models.models.views import Curve, Panel, View

GRID = 100
FRAME = 10  # cells of the grid: enough to hold most of the heat of a 7 × 7 map's outer cell
HIDDEN_PERCENT = (10, 20, 30, 40, 50)
SHUFFLES = 3


@dataclass(frozen=True)
class HeatShares:
    """`lesion`, `frame` and `skin` sum to 1."""

    lesion: float
    frame: float  # the picture's edge, a vignette or bars, where they are not lesion
    skin: float
    lesion_area: float  # the lesion's share of what the model saw: what blind heat would score

    @property
    def on_the_frame(self) -> bool:
        return self.frame > 0.5


class Zones:
    """What a model sees of an image, divided into lesion, frame and surrounding skin."""

    def __init__(self, image: Pixels, outline: Mask) -> None:
        self.lesion = to_square(outline.astype(np.uint8) * 255, GRID) > 127
        # With its rim, which is what a network responds to.
        rim = np.ones((FRAME // 2,) * 2, np.uint8)
        frame = cv2.dilate(surround(to_square(image, GRID)).astype(np.uint8), rim) > 0
        frame[:FRAME] = frame[-FRAME:] = frame[:, :FRAME] = frame[:, -FRAME:] = True
        self.frame = frame & ~self.lesion

    def shares(self, cells: Map) -> HeatShares | None:
        """Of a map over the model's square. None if it is empty."""
        if not cells.any():
            return None
        heat = np.asarray(cv2.resize(cells, (GRID, GRID)), np.float64)
        zones = self.lesion, self.frame, ~self.lesion & ~self.frame
        lesion, frame, skin = (float(heat[zone].sum() / heat.sum()) for zone in zones)
        return HeatShares(lesion, frame, skin, float(self.lesion.mean()))


def deletion_view(model: SkinModel, image: Pixels, outline: Mask, label: str, cells: Map) -> View:
    """After Petsiuk et al., 2018. The random maps have the same cells, in shuffled places."""
    window, column = seen_window(*image.shape[:2]), model.classes.index(label)
    seen, skin = image[window], ~outline[window]
    paint = np.median(seen[skin] if skin.any() else seen.reshape(-1, 3), axis=0).astype(np.uint8)
    random = np.random.default_rng(0)

    def hidden(heat: Map) -> list[Pixels]:
        # Cells without heat would tie, and all go at once.
        untied = heat + 1e-3 * random.random(heat.shape, np.float32)
        spread = cv2.resize(untied, seen.shape[1::-1])
        limits = np.percentile(spread, 100 - np.array(HIDDEN_PERCENT))
        return [np.where((spread > limit)[..., None], paint, seen) for limit in limits]

    whole, by_heat = run_model(model, [seen])[1][0, column], hidden(cells)
    shuffled = (random.permutation(cells.ravel()).reshape(cells.shape) for _ in range(SHUFFLES))
    hottest = run_model(model, by_heat)[1][:, column]
    by_chance = np.mean([run_model(model, hidden(heat))[1][:, column] for heat in shuffled], 0)
    return View(
        "deletion",
        f"Does the heatmap matter? Deletion curve for {full_name(label)}",
        "More and more of the image is painted over with its skin's colour. If the heatmap is "
        "faithful, the probability falls faster from the hottest areas than from random ones. Here "
        f"it averages {hottest.mean():.0%} against {by_chance.mean():.0%}, from {whole:.0%} at the "
        "start, with equally common diagnoses. Painted images are new to the model, so this is a "
        "rough check.",
        [Panel(f"The hottest {HIDDEN_PERCENT[1]}% painted over", _small(by_heat[1]))],
        curve=Curve(
            "Hottest areas first",
            np.array([0, *HIDDEN_PERCENT], np.float32),
            100 * np.r_[whole, hottest],
            "share painted over (%)",
            "probability (%)",
            logarithmic=False,
            baseline=("random areas", 100 * np.r_[whole, by_chance]),
        ),
    )


def _small(image: Pixels) -> Map:
    scale = min(1, 480 / max(image.shape[:2]))
    reduced = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(reduced / 255, np.float32)

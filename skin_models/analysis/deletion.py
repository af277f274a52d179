"""A check on a heatmap: whether its hottest areas matter to the model."""

import cv2
import numpy as np

from skin_models.analysis.prediction import run_model
from skin_models.data.diagnoses import full_name
from skin_models.imaging.framing import Map, reduced, seen_window
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask
from skin_models.models.base import SkinModel
from skin_models.models.views import Curve, Panel, View

HIDDEN_PERCENT = (10, 20, 30, 40, 50)
SHUFFLES = 3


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
    painted = np.divide(reduced(by_heat[1]), 255, dtype=np.float32)
    return View(
        "deletion",
        f"Does the heatmap matter? Deletion curve for {full_name(label)}",
        "More and more of the image is painted over with its skin's colour. If the heatmap is "
        "faithful, the probability falls faster from the hottest areas than from random ones. Here "
        f"it averages {hottest.mean():.0%} against {by_chance.mean():.0%}, from {whole:.0%} at the "
        "start, with equally common diagnoses. Painted images are new to the model, so this is a "
        "rough check.",
        [
            Panel(
                f"The hottest {HIDDEN_PERCENT[1]}% painted over",
                painted,
            )
        ],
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

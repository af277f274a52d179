"""Where a heatmap's heat lies: on the lesion, on the skin around it, or on the frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin_models.imaging.framing import Map, to_square
from skin_models.imaging.quality import surround
from skin_models.imaging.reading import Pixels
from skin_models.imaging.shapes import Mask

GRID = 100
FRAME = 10  # cells of the grid: enough to hold most of the heat of a 7 × 7 map's outer cell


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

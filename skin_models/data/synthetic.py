"""Lesions that the project draws itself, so that there is always something to try. None is real."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skin_models.imaging.edits import with_hair
from skin_models.imaging.reading import Pixels

HEIGHT, WIDTH = 450, 600
Layer = NDArray[np.floating]


class Canvas:
    def __init__(self, seed: int) -> None:
        self.random: Generator = np.random.default_rng(seed)
        self.picture = (224, 176, 168) + self.clouds(14)[..., None] * (3, 5, 5)

    def clouds(self, cells: int) -> Layer:
        values = self.random.normal(size=(cells * HEIGHT // WIDTH, cells)).astype(np.float32)
        return np.asarray(cv2.resize(values, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))

    def blot(self, x: int, y: int, radius: int, ragged: float, sharp: float = 6) -> Layer:
        reach = np.hypot((np.arange(WIDTH) - x) / 1.2, np.arange(HEIGHT)[:, None] - y) / radius
        wobble = ragged * (self.clouds(8) + self.clouds(22) / 2.5 + self.clouds(60) / 6)
        return ((1 - reach + wobble) * sharp).clip(0, 1)

    def _from_points(self, count: int) -> Layer:
        ground = np.ones((HEIGHT, WIDTH), np.uint8)
        ground[
            self.random.integers(HEIGHT, size=count), self.random.integers(WIDTH, size=count)
        ] = 0
        return np.asarray(cv2.distanceTransform(ground, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))

    def spots(self, count: int, radius: float) -> Layer:
        return ((radius * (1 + self.clouds(40) / 5) - self._from_points(count)) / 2.5).clip(0, 1)

    def network(self) -> Layer:
        return (1 - abs(self.clouds(120)) / 0.6).clip(0, 1)

    def paint(self, colour: tuple[int, int, int], where: Layer) -> None:
        self.picture = self.picture + where[..., None] * (colour - self.picture)

    def finished(self, hairs: int) -> Pixels:
        grainy = cv2.GaussianBlur(self.picture, (0, 0), 0.7) + 2.5 * self.clouds(420)[..., None]
        return with_hair(grainy.clip(0, 255).astype(np.uint8), hairs)


def _regular(canvas: Canvas) -> Pixels:
    body = canvas.blot(300, 225, 140, 0.04, 3)
    canvas.paint((178, 122, 92), body)
    canvas.paint((104, 60, 40), 0.7 * body * canvas.network())
    canvas.paint((112, 66, 46), 0.6 * canvas.blot(300, 225, 85, 0.1, 1.5))
    return canvas.finished(2)


def _irregular(canvas: Canvas) -> Pixels:
    body = canvas.blot(305, 225, 165, 0.15)
    canvas.paint((160, 104, 78), body)
    canvas.paint(
        (70, 40, 32), 0.8 * body * canvas.network() * (0.5 + canvas.clouds(7) / 2).clip(0, 1)
    )
    canvas.paint((42, 30, 34), 0.92 * body * canvas.blot(365, 200, 95, 0.2, 3))
    canvas.paint((120, 130, 158), 0.7 * body * canvas.blot(325, 235, 60, 0.3, 1.5))
    canvas.paint((214, 160, 160), 0.8 * body * canvas.blot(225, 260, 50, 0.25, 2))
    canvas.paint((40, 26, 24), 0.85 * body * canvas.spots(130, 4))
    return canvas.finished(0)


def _red(canvas: Canvas) -> Pixels:
    body = canvas.blot(300, 225, 115, 0.06, 8)
    canvas.paint((206, 122, 146), body)
    canvas.paint((160, 34, 72), 0.85 * body * canvas.spots(420, 11))
    canvas.paint((100, 30, 84), 0.7 * body * canvas.spots(110, 12))
    return canvas.finished(1)


def _pitted(canvas: Canvas) -> Pixels:
    body = canvas.blot(300, 225, 150, 0.07, 22)
    canvas.paint((168, 126, 92), body)
    canvas.paint((120, 86, 64), 0.7 * body * (canvas.clouds(36) * 0.6).clip(0, 1))
    canvas.paint((72, 48, 34), 0.85 * body * canvas.spots(110, 6))
    canvas.paint((240, 226, 204), 0.85 * body * canvas.spots(70, 4))
    return canvas.finished(3)


DRAWN: dict[str, Callable[[Canvas], Pixels]] = {
    "even network": _regular,
    "many colours": _irregular,
    "red clods": _red,
    "pits and cysts": _pitted,
}


@cache
def drawn(name: str) -> Pixels:
    return DRAWN[name](Canvas(list(DRAWN).index(name)))

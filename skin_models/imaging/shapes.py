"""The geometry of a region."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from skin_models.imaging.framing import Map

Mask = NDArray[np.bool_]
SMOOTHED_OVER = 5  # border pixels; a staircase of them is 5% longer than the curve that it follows
LEAST_AREA = 25  # pixels


def _outer_border(mask: Mask) -> NDArray[np.int32] | None:
    borders, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(borders, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < LEAST_AREA:
        return None
    return np.asarray(largest[:, 0], np.int32)


def largest_region(mask: Mask) -> Mask:
    """With its holes filled."""
    region = np.zeros(mask.shape, np.uint8)
    if (border := _outer_border(mask)) is not None:
        cv2.fillPoly(region, [border], [1])
    return region.astype(bool)


def touching_the_edge(mask: Mask) -> Mask:
    _, parts = cv2.connectedComponents(np.pad(mask, 1, constant_values=True).astype(np.uint8))
    return np.asarray(parts[1:-1, 1:-1] == parts[0, 0])


@dataclass(frozen=True)
class Shape:
    """Points are (x, y), and lengths are in pixels."""

    border: Map  # (N, 2)
    hull: Map
    area: int
    centre: NDArray[np.float64]
    axes: NDArray[np.float64]  # (2, 2): the directions of the long axis and the short one
    unmatched: tuple[Mask, Mask]  # for each axis, the part with no mirror image across it

    @property
    def asymmetry(self) -> tuple[float, float]:
        long, short = (float(part.sum() / self.area) for part in self.unmatched)
        return long, short

    @property
    def irregularity(self) -> float:
        return cv2.arcLength(self.border, True) / cv2.arcLength(self.hull, True)

    @property
    def roundness(self) -> float:
        return (4 * np.pi * cv2.contourArea(self.border)) ** 0.5 / cv2.arcLength(self.border, True)

    @property
    def equivalent_diameter(self) -> float:
        return (4 * self.area / np.pi) ** 0.5

    @property
    def farthest_points(self) -> Map:
        distances = np.linalg.norm(self.hull[:, None] - self.hull, axis=2)
        return self.hull[list(np.unravel_index(distances.argmax(), distances.shape))]

    @property
    def longest_diameter(self) -> float:
        # The border runs through the centres of its pixels, half a pixel in at each end.
        return float(np.linalg.norm(np.diff(self.farthest_points, axis=0))) + 1


def shape_of(mask: Mask) -> Shape | None:
    """Of a single region without holes. None if there is no such region."""
    if (steps := _outer_border(mask)) is None:
        return None
    shifted = [np.roll(steps, shift, 0) for shift in range(SMOOTHED_OVER)]
    border, pixels = np.asarray(np.mean(shifted, 0), np.float32), mask.astype(np.uint8)
    moments = cv2.moments(pixels, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    axes = np.linalg.eigh(spread).eigenvectors.T[::-1]

    def unmatched(axis: NDArray[np.float64]) -> Mask:
        mirror = 2 * np.outer(axis, axis) - np.eye(2)
        transform = np.column_stack([mirror, centre - mirror @ centre])
        return mask & (cv2.warpAffine(pixels, transform, mask.shape[::-1]) == 0)

    hull = np.asarray(cv2.convexHull(border)[:, 0], np.float32)
    area = int(moments["m00"])
    return Shape(border, hull, area, centre, axes, (unmatched(axes[0]), unmatched(axes[1])))

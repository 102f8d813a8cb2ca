"""Where an iris is, in pixels from the center of the top left pixel."""

import math
from typing import NamedTuple

import numpy as np


class Circle(NamedTuple):
    x: float
    y: float
    radius: float

    def distance_to(self, other: "Circle") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def cover(self, x: np.ndarray, y: np.ndarray, edge: float = 1.0) -> np.ndarray:
        """How far each point is inside the disc: from 0 to 1, across a rim `edge` wide."""
        reach = np.sqrt((x - self.x) ** 2 + (y - self.y) ** 2)
        return np.clip((self.radius - reach) / edge + 0.5, 0, 1)


class Boundaries(NamedTuple):
    """The pupil and the limbus. They continue under the lids and need not share a center."""

    pupil: Circle
    iris: Circle


def pixel_grid(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """A row of x and a column of y, which broadcast to every pixel of an image."""
    return np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]

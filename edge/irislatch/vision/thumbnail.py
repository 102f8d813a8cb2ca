"""A small copy of an eye, with the iris made round and put in the middle, to see what moves."""

from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import pixel_grid
from irislatch.vision.locate import MAP_SIZE, Sighting
from irislatch.vision.pyramid import Pyramid

RADIUS = 20  # of the iris, in pixels
MIDDLE = 40
SIDE = 2 * MIDDLE + 1
ACROSS, DOWN = ((each - MIDDLE) / RADIUS for each in pixel_grid(SIDE, SIDE))  # in iris radii


class Thumbnail(NamedTuple):
    """Places and sizes are in iris radii from the middle."""

    gray: np.ndarray
    pupil_center: complex
    pupil_radius: float
    upper_lid: float  # where it crosses the iris, which is above the middle if negative
    lower_lid: float
    iris_top: float  # of what shows of it; beside the pupil, if the lid reaches that

    @classmethod
    def of(cls, frame: Pyramid, sighting: Sighting) -> "Thumbnail":
        pupil, iris = sighting.boundaries
        xx, xy, yy = iris.matrix()
        x = iris.x + xx * ACROSS + xy * DOWN
        y = iris.y + xy * ACROSS + yy * DOWN
        gray = frame.sample(x, y, iris.radius / RADIUS).astype(np.float32)
        return cls(
            cv2.GaussianBlur(gray, (5, 5), 0.8),
            complex(pupil.x - iris.x, pupil.y - iris.y) / iris.radius,
            pupil.radius / iris.radius,
            *_lid_heights(sighting),
            _top_and_bottom(sighting, (sighting.maps[2] > 0.5).sum(1) > 3)[0],
        )


def _lid_heights(sighting: Sighting) -> tuple[float, float]:
    pupil, _, visible = sighting.maps
    middle = slice(MAP_SIZE * 3 // 8, MAP_SIZE * 5 // 8)
    return _top_and_bottom(sighting, np.maximum(pupil, visible)[:, middle].mean(1) > 0.5)


def _top_and_bottom(sighting: Sighting, chosen_rows: np.ndarray) -> tuple[float, float]:
    """Of some rows of the locator's maps."""
    rows = np.flatnonzero(chosen_rows)
    if not len(rows):
        return 0, 0
    iris = sighting.boundaries.iris
    _, (_, spacing, first_row) = sighting.view.placement(MAP_SIZE)
    top, bottom = ((first_row + spacing * rows[[0, -1]] - iris.y) / iris.matrix()[2]).clip(-1, 1)
    return top, bottom

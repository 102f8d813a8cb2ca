"""The iris with what lies on both sides of it, unwrapped for the guard and AttackNet.

An iris's own pattern ends at the pupil and the limbus. One that goes on past them is not its own.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import points_between, sample_ring

SURROUND_SHAPE = ROWS, COLUMNS = 64, 384
IRIS_ROWS = slice(8, 48)
IRIS_SHAPE = (IRIS_ROWS.stop - IRIS_ROWS.start, COLUMNS)
INNERMOST, OUTERMOST = 0.6, 1.5  # pupil radii, and iris radii
DETAIL_COLUMNS = 25  # what is narrower than this counts as detail
LEAST_DETAIL = 0.4  # gray levels; less is rounding


class Surround(NamedTuple):
    gray: np.ndarray
    detail: np.ndarray
    shading: np.ndarray

    @classmethod
    def of(cls, frame: Pyramid, boundaries: Boundaries) -> "Surround":
        gray = unwrap_surround(frame, boundaries)
        return cls(gray, *split_detail(gray))


def surround_points(boundaries: Boundaries) -> tuple[np.ndarray, np.ndarray]:
    pupil, iris = boundaries
    inner = pupil._replace(radius=INNERMOST * pupil.radius)
    outer = iris._replace(radius=OUTERMOST * iris.radius)
    return points_between([inner, pupil, iris, outer], _row_blends(), COLUMNS)


def unwrap_surround(frame: Pyramid, boundaries: Boundaries) -> np.ndarray:
    """In 8 bits, and as sharp as a strip, so that it shows every pattern that the strip does."""
    return sample_ring(frame, *surround_points(boundaries), boundaries, columns=512)


def split_detail(surround: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The networks' two inputs: detail around the ring, and the shading under it.

    Detail is measured against the iris's own and then compressed, since a pattern of one gray
    level matters on a faint iris, beside lashes of a hundred.
    """
    gray = surround.astype(np.float32)
    shading = cv2.blur(gray, (DETAIL_COLUMNS, 1))
    detail = gray - shading
    sizes = np.abs(detail)
    sample = sizes[IRIS_ROWS][::3, ::5].ravel()
    usual = np.partition(sample, len(sample) // 2)[len(sample) // 2] + LEAST_DETAIL
    tone = cv2.mean(shading[IRIS_ROWS])[0] + 5
    return 3 * detail / (sizes + 3 * usual), 3 * (shading - tone) / (shading + tone)


@cache
def _row_blends() -> np.ndarray:
    """How much of each of the four ellipses goes into each row."""
    rows, knots = np.arange(ROWS) + 0.5, (0, IRIS_ROWS.start, IRIS_ROWS.stop, ROWS)
    return np.stack([np.interp(rows, knots, one) for one in np.eye(4)], 1).astype(np.float32)

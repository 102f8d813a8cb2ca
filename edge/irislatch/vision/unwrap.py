"""Daugman's rubber sheet: the ring between pupil and limbus as a rectangle."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.vision.pyramid import Pyramid

OFF_FRAME = 0  # reserved, so that the networks can tell "not seen" from black


def strip_points(boundaries: Boundaries, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Frame coordinates of a strip: rows run outward, columns clockwise from 12 o'clock.

    The seam lies under the upper lid, where it costs least.
    """
    return points_between(boundaries, _row_blends(shape[0]), shape[1])


def points_between(
    ellipses: Sequence[Ellipse], blends: np.ndarray, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of points, each around its own blend of the ellipses."""
    outlines = np.array([(each.x, each.y, *each.matrix()) for each in ellipses], np.float32)
    x, y = blends @ (outlines @ _unit_ring(columns))
    return x, y


@cache
def _row_blends(rows: int) -> np.ndarray:
    outward = (np.arange(rows) + 0.5) / rows
    return np.stack([1 - outward, outward], 1).astype(np.float32)


@cache
def _unit_ring(columns: int) -> np.ndarray:
    """What turns an ellipse's center and matrix into its points' x and y."""
    angle = (np.arange(columns) + 0.5) * (2 * np.pi / columns)
    one, zero, right, down = np.ones(columns), np.zeros(columns), np.sin(angle), -np.cos(angle)
    return np.array([[one, zero, right, down, zero], [zero, one, zero, right, down]], np.float32)


def unwrap(frame: Pyramid, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """The iris as an 8-bit strip."""
    return sample_ring(frame, *strip_points(boundaries, shape), boundaries, shape[1])


def sample_ring(
    frame: Pyramid, x: np.ndarray, y: np.ndarray, boundaries: Boundaries, columns: int
) -> np.ndarray:
    """The frame at these points, as sharp as so many columns around the iris can show it."""
    middle_ring = np.pi * (boundaries.pupil.radius + boundaries.iris.radius)
    strip = frame.sample(x, y, middle_ring / columns)
    strip[strip == OFF_FRAME] = OFF_FRAME + 1
    if not frame.contains(x[-1], y[-1]).all():  # the other rings lie within the last
        strip[~frame.contains(x, y)] = OFF_FRAME
    return strip


def unwrap_mask(mask: np.ndarray, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """A mask of the frame as a strip, with 0 where the frame ends."""
    return cv2.remap(mask, *strip_points(boundaries, shape), cv2.INTER_LINEAR)

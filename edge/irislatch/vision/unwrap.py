"""Daugman's rubber sheet: the ring between pupil and limbus as a rectangle."""

from functools import cache

import cv2
import numpy as np

from irislatch.vision.boundaries import Boundaries
from irislatch.vision.pyramid import Pyramid

OFF_FRAME = 0  # reserved, so that the networks can tell "not seen" from black


def strip_points(boundaries: Boundaries, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Frame coordinates of a strip: rows run outward, columns clockwise from 12 o'clock.

    The seam lies under the upper lid, where it costs least.
    """
    blend, ring = _strip_grid(shape)
    ends = np.array([(each.x, each.y, *each.matrix()) for each in boundaries], np.float32)
    x, y = blend @ (ends @ ring)
    return x, y


@cache
def _strip_grid(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's blend of the two ellipses, and what turns an ellipse into its points' x and y."""
    outward, turn = ((np.arange(count) + 0.5) / count for count in shape)
    one, zero = np.ones_like(turn), np.zeros_like(turn)
    right, down = np.sin(2 * np.pi * turn), -np.cos(2 * np.pi * turn)
    ring = [[one, zero, right, down, zero], [zero, one, zero, right, down]]
    return np.stack([1 - outward, outward], 1).astype(np.float32), np.array(ring, np.float32)


def unwrap(frame: Pyramid, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """The iris as an 8-bit strip."""
    x, y = strip_points(boundaries, shape)
    middle_ring = np.pi * (boundaries.pupil.radius + boundaries.iris.radius)
    strip = frame.sample(x, y, middle_ring / shape[1])
    strip[strip == OFF_FRAME] = OFF_FRAME + 1
    if not frame.contains(x[-1], y[-1]).all():  # the other rings lie within the last
        strip[~frame.contains(x, y)] = OFF_FRAME
    return strip


def unwrap_mask(mask: np.ndarray, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """A mask of the frame as a strip, with 0 where the frame ends."""
    return cv2.remap(mask, *strip_points(boundaries, shape), cv2.INTER_LINEAR)

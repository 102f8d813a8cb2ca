"""Daugman's rubber sheet: the ring between pupil and limbus as a rectangle."""

import cv2
import numpy as np

from irislatch.vision.circles import Boundaries
from irislatch.vision.pyramid import Pyramid

OFF_FRAME = 0  # reserved, so that the networks can tell "not seen" from black


def strip_points(boundaries: Boundaries, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Frame coordinates of a strip: rows run outward, columns clockwise from 12 o'clock.

    The seam lies under the upper lid, where it costs least.
    """
    rows, columns = shape
    outward = ((np.arange(rows, dtype=np.float32) + 0.5) / rows)[:, None]
    angle = (np.arange(columns, dtype=np.float32) + 0.5) * np.float32(2 * np.pi / columns)
    pupil, iris = np.array(boundaries, np.float32)
    x, y, radius = (pupil + outward * (iris - pupil)).T[..., None]
    return x + radius * np.sin(angle), y - radius * np.cos(angle)


def unwrap(frame: Pyramid, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """The iris as an 8-bit strip."""
    x, y = strip_points(boundaries, shape)
    middle_ring = np.pi * (boundaries.pupil.radius + boundaries.iris.radius)
    strip = np.maximum(frame.sample(x, y, middle_ring / shape[1], 0), OFF_FRAME + 1)
    return np.where(frame.contains(x, y), strip, np.uint8(OFF_FRAME))


def unwrap_mask(mask: np.ndarray, boundaries: Boundaries, shape: tuple[int, int]) -> np.ndarray:
    """A mask of the frame as a strip, with 0 where the frame ends."""
    return cv2.remap(mask, *strip_points(boundaries, shape), cv2.INTER_LINEAR)

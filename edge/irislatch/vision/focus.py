"""How sharp a capture is, and whether its iris shows any pattern."""

import math
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.vision.maps import shrink
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points

EDGE_REACH = 0.2  # iris radii, to each side of the pupil's edge
STEPS, RAYS = 32, 64
# Upright, slanting, level and slanting back: the rays of both sides of the pupil for each.
RAYS_BY_DIRECTION = np.roll(np.arange(RAYS), 4).reshape(2, 4, 8).swapaxes(0, 1).reshape(4, 16)
MIN_RAYS = 6
MIN_CONTRAST = 8  # gray levels; a smaller one would blow rounding errors up into a pattern
CHANCE = 1.15  # pure noise may seem this much more alike than unlike
TEXTURE_COLUMNS = 256
WIDE_RING = 48  # pixels; in a narrower one, 32 rows would share their noise


class PupilEdge(NamedTuple):
    """Rays that cross the pupil's edge, from the inside out."""

    gray: np.ndarray  # (STEPS, RAYS)
    heights: np.ndarray  # of the step from pupil to iris
    step: float  # iris radii
    seen: np.ndarray  # the rays that reach clear iris

    @classmethod
    def of(cls, frame: Pyramid, boundaries: Boundaries, visible: np.ndarray) -> "PupilEdge":
        pupil, iris = boundaries
        reach = EDGE_REACH * iris.radius
        inner, outer = max(pupil.radius - reach, 0), pupil.radius + reach
        band = Boundaries(pupil._replace(radius=inner), pupil._replace(radius=outer))
        step = (outer - inner) / STEPS
        rays = frame.sample(*strip_points(band, (STEPS, RAYS)), step).astype(np.float32)
        gray = cv2.blur(rays, (3, 1))
        heights = gray[-STEPS // 4 :].sum(0) / (STEPS // 4) - gray[: STEPS // 2].min(0)
        return cls(gray, heights, step / iris.radius, shrink(visible, (4, RAYS))[0] > 0.5)

    def contrast(self) -> float:
        return max(median(self.heights.tolist()), MIN_CONTRAST)

    def blur(self) -> float:
        """The edge's width, as a Gaussian's sigma in iris radii.

        The edge is a step in every eye, so this does not mistake a smooth iris for a blurred one.
        """
        steepest = np.maximum((self.gray[2:] - self.gray[:-2]).max(0), 1e-3) / (2 * self.step)
        widths = self.heights / (steepest * math.sqrt(2 * math.pi))

        # Motion smears one direction only, so the worst direction counts.
        by_direction = [widths[each][self.seen[each]].tolist() for each in RAYS_BY_DIRECTION]
        judged = [each for each in by_direction if len(each) >= MIN_RAYS] or [widths.tolist()]
        return max(map(median, judged))


def texture(strip: np.ndarray, boundaries: Boundaries, visible: np.ndarray) -> float:
    """In gray levels, the detail that neighboring rings share. Sensor noise is not shared."""
    rim = 2 if boundaries.iris.radius - boundaries.pupil.radius > WIDE_RING else 1
    shape = (16 * rim, TEXTURE_COLUMNS)
    light = shrink(strip.astype(np.float32), shape)
    detail = cv2.GaussianBlur(light, (7, 1), 1) - cv2.GaussianBlur(light, (15, 1), 2.5)
    seen = (shrink(visible, shape) > 0.5).view(np.uint8)
    clear = cv2.erode(seen, np.ones((2, 11), np.uint8))[rim + 1 : -rim]
    inner, outer = detail[rim : -rim - 1], detail[rim + 1 : -rim]
    count = max(cv2.countNonZero(clear), 1)
    alike, unlike = (cv2.norm(inner, each, cv2.NORM_L1, clear) / count for each in (-outer, outer))
    return math.sqrt(max(alike**2 - CHANCE * unlike**2, 0) * math.pi / 8)

"""How sharp a capture is, and whether its iris shows any pattern."""

import math
from statistics import median

import cv2
import numpy as np

from irislatch.vision.circles import Boundaries
from irislatch.vision.maps import shrink
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points

EDGE_REACH = 0.2  # iris radii, to each side of the pupil's edge
EDGE_SHAPE = (32, 64)
# Upright, slanting, level and slanting back: the rays of both sides of the pupil for each.
RAYS_BY_DIRECTION = np.roll(np.arange(64), 4).reshape(2, 4, 8).swapaxes(0, 1).reshape(4, 16)
MIN_RAYS = 6
TEXTURE_SHAPE = (16, 256)


def edge_blur(frame: Pyramid, boundaries: Boundaries, visible: np.ndarray) -> float:
    """The width of the pupil's edge, as a Gaussian's sigma in iris radii.

    The edge is a step in every eye, so this does not mistake a smooth iris for a blurred one.
    """
    pupil, reach = boundaries.pupil, EDGE_REACH * boundaries.iris.radius
    inner, outer = max(pupil.radius - reach, 0), pupil.radius + reach
    band = Boundaries(pupil._replace(radius=inner), pupil._replace(radius=outer))
    rows, columns = EDGE_SHAPE
    step = (outer - inner) / rows
    rays: np.ndarray = frame.sample(*strip_points(band, EDGE_SHAPE), step, 0).astype(np.float32)
    rays = cv2.blur(rays, (3, 1))
    height = rays[-rows // 4 :].mean(0) - rays[: rows // 2].min(0)
    slope = (rays[2:] - rays[:-2]).max(0) / (2 * step)
    widths = height / (slope.clip(1e-3) * math.sqrt(2 * math.pi) * boundaries.iris.radius)

    # Motion smears one direction only, so the worst direction counts.
    seen = shrink(visible, (4, columns))[0] > 0.5
    by_direction = [widths[each][seen[each]].tolist() for each in RAYS_BY_DIRECTION]
    judged = [each for each in by_direction if len(each) >= MIN_RAYS] or [widths.tolist()]
    return max(map(median, judged))


def texture(strip: np.ndarray, visible: np.ndarray) -> float:
    """The contrast of the detail that neighboring rings share. Sensor noise is not shared."""
    light = cv2.log(shrink(strip.astype(np.float32), TEXTURE_SHAPE) + 8)
    detail = cv2.GaussianBlur(light, (7, 1), 1) - cv2.GaussianBlur(light, (15, 1), 2.5)
    seen = (shrink(visible, TEXTURE_SHAPE) > 0.5).view(np.uint8)
    clear = cv2.erode(seen, np.ones((2, 11), np.uint8))[2:-1] > 0
    if not clear.any():
        return 0.0
    inner, outer = detail[1:-2][clear], detail[2:-1][clear]
    shared = np.abs(inner + outer).mean() ** 2 - np.abs(inner - outer).mean() ** 2
    return math.sqrt(max(shared, 0) * math.pi / 8)

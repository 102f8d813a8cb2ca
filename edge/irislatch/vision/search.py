"""Find the eyes of a frame: first any one, and then others of its size."""

import math
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.core.errors import CaptureRejected
from irislatch.vision.layout import Layout, is_wide
from irislatch.vision.locate import Locator, Sighting, View, locate, look, spot, zoom_in
from irislatch.vision.pyramid import Pyramid

MAX_EYES = 3  # enough to show that the frame holds more than one person
SIZE_RATIO = 1.6  # the most by which two irises of a frame differ

# In iris radii.
GLANCE_SIDE, VIEW_SIDE = 9, 12  # the most that a glance and a look can cover
VIEW_OVERLAP = 3  # so that every iris is whole in one view or the next
APART = 1.5  # any nearer, and it is the same eye again


def first_eye(
    frame: Pyramid, locator: Locator, glance_size: int, near: Boundaries | None
) -> Sighting | None:
    with suppress(CaptureRejected):
        return locate(frame, locator, glance_size, near)
    if is_wide(frame.width, frame.height):  # a dark patch on one eye draws the look from the other
        for middle in (0.25, 0.75):
            half = View(middle * frame.width, frame.height / 2, frame.width / 2, glance_size)
            with suppress(CaptureRejected):
                return zoom_in(frame, locator, spot(frame, locator, half))
    return None


def with_neighbors(
    frame: Pyramid, locator: Locator, glance_size: int, first: Sighting, layout: Layout
) -> list[Sighting]:
    """The first eye, and those beside it at any distance."""
    eyes = [first]
    iris = first.boundaries.iris
    whole = View.whole(frame)
    is_glance_enough = whole.side <= GLANCE_SIDE * iris.radius and not layout.is_wide
    views = [whole._replace(size=glance_size)] if is_glance_enough else _views_across(frame, iris)
    for view in views:
        for x, y in _pupils(frame, locator, view):
            if _is_another(guess := iris._replace(x=x, y=y), eyes):
                with suppress(CaptureRejected):
                    found = zoom_in(frame, locator, guess)
                    if _is_another(found.boundaries.iris, eyes):
                        eyes.append(found)
            if len(eyes) == MAX_EYES:
                return eyes
    return eyes


def _views_across(frame: Pyramid, iris: Ellipse) -> list[View]:
    """One row at the eye's height, so that a large frame costs few."""
    side = min(VIEW_SIDE * iris.radius, frame.width)
    count = 1 + math.ceil((frame.width - side) / ((VIEW_SIDE - VIEW_OVERLAP) * iris.radius))
    centers = np.linspace(side / 2, frame.width - side / 2, count).tolist()
    return [View(x, iris.y, side) for x in centers]


def _pupils(frame: Pyramid, locator: Locator, view: View) -> Iterator[tuple[float, float]]:
    """Where one may be. Irises would run together in the map, where pupils stay apart."""
    pupils = locator(look(frame, view))[0]
    *_, centers = cv2.connectedComponentsWithStats((pupils > 0.5).view(np.uint8))
    for center in centers[1:]:  # the first is the background's
        x, y = view.placement(len(pupils)) @ (*center, 1)
        yield float(x), float(y)


def _is_another(iris: Ellipse, eyes: list[Sighting]) -> bool:
    known = [each.boundaries.iris for each in eyes]
    is_like_in_size = 1 / SIZE_RATIO < iris.radius / known[0].radius < SIZE_RATIO
    return is_like_in_size and all(iris.distance_to(each) > APART * each.radius for each in known)

"""Find the pupil and the limbus: look at the whole frame, then zoom in until they settle."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.errors import CaptureRejected
from irislatch.vision.circles import Boundaries, Circle, pixel_grid
from irislatch.vision.pyramid import Pyramid

VIEW_SIZE = 128
MAP_SIZE = 64
CLOSE_UP_RADIUS = 44  # of the iris, in view pixels
MAX_CLOSE_UPS = 3
SETTLED = 0.08  # a close-up is good enough if the iris was this near to where it was expected
WIDEST_SURE_VIEW = 800  # pixels; in a wider one, a small iris is a speck
TILE_STEP = 0.75  # of a tile's side, so that tiles overlap
MIN_ROUNDNESS = 0.75

# From a view (VIEW_SIZE squared, 0 to 1) to probability maps (MAP_SIZE squared) of the pupil's
# disc, the iris's disc and the visible iris.
Locator = Callable[[np.ndarray], np.ndarray]


class View(NamedTuple):
    """A square of the frame: its center and the length of its side."""

    x: float
    y: float
    side: float

    @classmethod
    def whole(cls, frame: Pyramid) -> "View":
        return cls((frame.width - 1) / 2, (frame.height - 1) / 2, max(frame.width, frame.height))

    @classmethod
    def close_up(cls, iris: Circle) -> "View":
        return cls(iris.x, iris.y, iris.radius * VIEW_SIZE / CLOSE_UP_RADIUS)

    def points(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Frame coordinates of a size-by-size grid over the view."""
        steps = ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5) * np.float32(self.side)
        x, y = steps[None] + np.float32(self.x), steps[:, None] + np.float32(self.y)
        return x.repeat(size, axis=0), y.repeat(size, axis=1)

    def to_frame(self, on_map: Circle) -> Circle:
        spacing, middle = self.side / MAP_SIZE, (MAP_SIZE - 1) / 2
        x, y, radius = on_map
        return Circle(
            self.x + (x - middle) * spacing, self.y + (y - middle) * spacing, radius * spacing
        )


class Sighting(NamedTuple):
    """What the locator made of its last view."""

    boundaries: Boundaries
    view: View
    maps: np.ndarray


def locate(frame: Pyramid, locator: Locator) -> Sighting:
    """Find one eye in the frame, or raise CaptureRejected."""
    for view in _search_views(frame):
        with suppress(CaptureRejected):
            return _zoom_in(frame, locator, view)
    raise CaptureRejected("no_eye")


def _search_views(frame: Pyramid) -> Iterator[View]:
    """The whole frame; then, if it is large enough to lose an eye in, ever smaller tiles."""
    whole = View.whole(frame)
    yield whole
    side = whole.side
    while side > WIDEST_SURE_VIEW:
        side /= 2
        across, down = (
            np.linspace(0, length, math.ceil(length / (TILE_STEP * side)) * 2 + 1)[1::2].tolist()
            for length in (frame.width, frame.height)
        )
        yield from (View(x, y, side) for y in down for x in across)


def _zoom_in(frame: Pyramid, locator: Locator, view: View) -> Sighting:
    iris = view.to_frame(_strongest_disc(locator(look(frame, view))[1]))
    for _ in range(MAX_CLOSE_UPS):
        view, expected = View.close_up(iris), iris
        maps = locator(look(frame, view))
        limbus = _strongest_disc(maps[1])
        iris = view.to_frame(limbus)
        if iris.distance_to(expected) + abs(iris.radius - expected.radius) < SETTLED * iris.radius:
            break
    pupil = _strongest_disc(maps[0])
    is_round = min(_roundness(maps[0], pupil), _roundness(maps[1], limbus)) >= MIN_ROUNDNESS
    if not is_round or pupil.distance_to(limbus) + pupil.radius > 0.95 * limbus.radius:
        raise CaptureRejected("no_eye")
    return Sighting(Boundaries(view.to_frame(pupil), iris), view, maps)


def look(frame: Pyramid, view: View) -> np.ndarray:
    return to_input(frame, *view.points(VIEW_SIZE), view.side / VIEW_SIZE)


def to_input(frame: Pyramid, x: np.ndarray, y: np.ndarray, spacing: float) -> np.ndarray:
    """Sample the locator's input, with the mean gray wherever the frame ends."""
    inside = frame.contains(x, y)
    pixels = frame.sample(x.clip(0, frame.width - 1), y.clip(0, frame.height - 1), spacing, 0)
    fill = cv2.mean(pixels, inside.view(np.uint8))[0]
    return np.where(inside, pixels, np.float32(fill)) / np.float32(255)


def _strongest_disc(probability: np.ndarray) -> Circle:
    """The circle with the centroid and area of the map's largest blob, to a fraction of a cell."""
    blobs = (probability > 0.5).view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(blobs)
    if count == 1:
        raise CaptureRejected("no_eye")
    largest = (labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()).view(np.uint8)
    with_rim = cv2.dilate(largest, np.ones((5, 5), np.uint8))
    moments = cv2.moments(probability * with_rim)
    area = moments["m00"]
    return Circle(moments["m10"] / area, moments["m01"] / area, math.sqrt(area / math.pi))


def _roundness(probability: np.ndarray, circle: Circle) -> float:
    """Soft intersection over union of a map and its circle. Doubt and odd shapes lower it."""
    disc = circle.cover(*pixel_grid(MAP_SIZE, MAP_SIZE))
    return float(np.minimum(probability, disc).sum() / np.maximum(probability, disc).sum())

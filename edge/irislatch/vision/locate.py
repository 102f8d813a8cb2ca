"""Find the pupil and the limbus: look at the whole frame, then zoom in until they settle."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse, pixel_grid
from irislatch.core.errors import CaptureRejected
from irislatch.vision.pyramid import Pyramid

VIEW_SIZE = 128
MAP_SIZE = VIEW_SIZE // 2
GLANCE_SIZE = 64  # the first look, which only has to find where to zoom in
CLOSE_UP_RADIUS = 44  # of the iris, in view pixels
MAX_CLOSE_UPS = 3
SETTLED = 0.15  # a close-up is good enough if the iris was this near to where it was expected
WIDEST_SURE_VIEW = 800  # pixels; in a wider one, a small iris is a speck
TILE_STEP = 0.75  # of a tile's side, so that tiles overlap
SURE_ROUNDNESS = 0.955  # an eye that is less round gets more looks
MIN_FIT, MIN_ASPECT = 0.75, 0.35
RIM = np.ones((5, 5), np.uint8)
MAP_GRID = pixel_grid(MAP_SIZE, MAP_SIZE)

# From a square view (0 to 1) to probability maps, at half its size, of the pupil's disc, the
# iris's disc and the visible iris.
Locator = Callable[[np.ndarray], np.ndarray]


class View(NamedTuple):
    """A square of the frame: its center, the length of its side, and its size when sampled."""

    x: float
    y: float
    side: float
    size: int = VIEW_SIZE

    @classmethod
    def whole(cls, frame: Pyramid) -> "View":
        return cls((frame.width - 1) / 2, (frame.height - 1) / 2, max(frame.width, frame.height))

    @classmethod
    def close_up(cls, iris: Ellipse) -> "View":
        return cls(iris.x, iris.y, iris.radius * VIEW_SIZE / CLOSE_UP_RADIUS)

    def placement(self, size: int) -> np.ndarray:
        """The affine map from a size-by-size grid over the view to the frame."""
        spacing = self.side / size
        reach = (self.side - spacing) / 2
        return np.array([[spacing, 0, self.x - reach], [0, spacing, self.y - reach]])

    def to_frame(self, on_map: Ellipse) -> Ellipse:
        (spacing, _, left), (_, _, top) = self.placement(self.size // 2).tolist()
        return on_map._replace(
            x=left + on_map.x * spacing, y=top + on_map.y * spacing, radius=on_map.radius * spacing
        )


class Sighting(NamedTuple):
    """What the locator made of its last view."""

    boundaries: Boundaries
    view: View
    maps: np.ndarray


def locate(
    frame: Pyramid, locator: Locator, glance_size: int = GLANCE_SIZE, near: Boundaries | None = None
) -> Sighting:
    """Find one eye in the frame, or raise CaptureRejected."""
    if near:
        with suppress(CaptureRejected):
            return zoom_in(frame, locator, near.iris)
    for view in _search_views(frame, glance_size):
        with suppress(CaptureRejected):
            return zoom_in(frame, locator, spot(frame, locator, view))
    raise CaptureRejected("no_eye")


def _search_views(frame: Pyramid, glance_size: int) -> Iterator[View]:
    """A glance, a look, and then ever smaller tiles if the frame is large enough to lose an eye."""
    whole = View.whole(frame)
    yield from dict.fromkeys([whole._replace(size=glance_size), whole])
    side = whole.side
    while side > WIDEST_SURE_VIEW:
        side /= 2
        across, down = (
            np.linspace(0, length, math.ceil(length / (TILE_STEP * side)) * 2 + 1)[1::2].tolist()
            for length in (frame.width, frame.height)
        )
        yield from (View(x, y, side) for y in down for x in across)


def spot(frame: Pyramid, locator: Locator, view: View) -> Ellipse:
    return view.to_frame(_strongest_disc(locator(look(frame, view))[1]))


def zoom_in(frame: Pyramid, locator: Locator, iris: Ellipse) -> Sighting:
    for earlier_looks in range(MAX_CLOSE_UPS):
        expected = iris
        view = View.close_up(expected)
        maps = locator(look(frame, view))
        limbus = _strongest_disc(maps[1])
        pupil = _strongest_disc(maps[0])
        iris = view.to_frame(limbus)
        roundness = _fit(maps, pupil.circle(), limbus.circle())
        moved = iris.distance_to(expected) + abs(iris.radius - expected.radius)
        if moved < SETTLED * iris.radius and (roundness >= SURE_ROUNDNESS or earlier_looks > 0):
            break
    is_oval = roundness >= SURE_ROUNDNESS or _fit(maps, pupil, limbus) >= MIN_FIT
    is_ring = pupil.distance_to(limbus) + pupil.radius <= 0.95 * limbus.radius
    if not (is_oval and is_ring) or min(pupil.aspect, limbus.aspect) < MIN_ASPECT:
        raise CaptureRejected("no_eye")
    boundaries = Boundaries(view.to_frame(pupil), iris)
    if roundness < SURE_ROUNDNESS:
        with suppress(CaptureRejected):
            boundaries = _second_opinion(frame, locator, boundaries)
    return Sighting(boundaries, view, maps)


def _second_opinion(frame: Pyramid, locator: Locator, first: Boundaries) -> Boundaries:
    """The mean of the first and of a look in a mirror, which errs in other ways."""
    view = View.close_up(first.iris)
    maps = locator(cv2.flip(look(frame, view), 1))
    second = [view.to_frame(_strongest_disc(cv2.flip(each, 1))) for each in maps[:2]]
    return Boundaries(*(Ellipse(*each) for each in np.mean([first, second], axis=0).tolist()))


def look(frame: Pyramid, view: View) -> np.ndarray:
    return frame.levels(view.placement(view.size), view.size)


def _strongest_disc(probability: np.ndarray) -> Ellipse:
    """The ellipse with the moments of the map's largest blob, to a fraction of a cell."""
    blobs = (probability > 0.5).view(np.uint8)
    outlines, _ = cv2.findContours(blobs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise CaptureRejected("no_eye")
    largest = cv2.fillPoly(np.zeros_like(blobs), [max(outlines, key=cv2.contourArea)], (1,))
    moments = cv2.moments(probability * cv2.dilate(largest, RIM))
    area = moments["m00"]
    spread = moments["mu20"] + moments["mu02"] + 1e-9
    wide = (moments["mu20"] - moments["mu02"]) / spread
    slant = 2 * moments["mu11"] / spread
    # In an ellipse, those two make a vector whose length is tanh of twice the stretch.
    length = min(max(math.hypot(wide, slant), 1e-9), 0.999)
    x, y = moments["m10"] / area, moments["m01"] / area
    radius = math.sqrt(area / math.pi)
    return Ellipse(x, y, radius, wide, slant).with_stretch_times(math.atanh(length) / length / 2)


def _fit(maps: np.ndarray, pupil: Ellipse, limbus: Ellipse) -> float:
    """Soft intersection over union, for the worse of the two. Doubt and odd shapes lower it."""
    fits = []
    for probability, ellipse in ((maps[0], pupil), (maps[1], limbus)):
        disc = ellipse.cover(*MAP_GRID)
        fits.append(np.minimum(probability, disc).sum() / np.maximum(probability, disc).sum())
    return float(min(fits))

"""Find every eye of a frame, and tell the left from the right. A side is never guessed."""

from typing import NamedTuple

import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Eye
from irislatch.vision.layout import Layout, is_close_up, side_of
from irislatch.vision.locate import Locator, Sighting
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.search import first_eye, with_neighbors

MAX_SLOPE = 1.0  # of the line through a pair of eyes; on a steeper one, neither is to the left


class FoundEye(NamedTuple):
    eye: Eye
    sighting: Sighting
    is_side_unclear: bool = False  # it is one of several, so the frame's label may be another's


def sight_eyes(
    frame: Pyramid,
    locator: Locator,
    glance_size: int,
    near: Boundaries | None = None,
    expected_eyes: int = 1,
) -> list[FoundEye]:
    """Every eye that was found. `near` is where a video's last frame had one."""
    locator = _remembering_first(locator)
    if not (first := first_eye(frame, locator, glance_size, near)):
        return []
    if expected_eyes == 1 and is_close_up(frame, first.boundaries.iris):
        return [FoundEye("unknown", first)]
    layout = Layout.around(frame, first.boundaries.iris)
    if len(sightings := with_neighbors(frame, locator, glance_size, first, layout)) > 1:
        return _tell_apart(sightings)
    is_one_of_two = expected_eyes == 2 or layout.is_for_two
    return [FoundEye(layout.side, first, is_one_of_two and layout.side == "unknown")]


def may_be(eye: Eye, label: Eye) -> bool:
    """Can an eye that was found on this side be the one that the label names?"""
    return "unknown" in (eye, label) or eye == label


def find_eyes(
    frame: Pyramid, locator: Locator, glance_size: int, near: Boundaries | None = None
) -> dict[Eye, Sighting]:
    """By side, or as unknown in a picture of one eye. One whose side is unclear is left out."""
    found = sight_eyes(frame, locator, glance_size, near)
    return {each.eye: each.sighting for each in found if not each.is_side_unclear}


def find_labeled_eye(
    frame: Pyramid, locator: Locator, glance_size: int, label: Eye
) -> Sighting | None:
    """The eye that a label for this frame refers to, and never its other eye."""
    eyes = find_eyes(frame, locator, glance_size)
    return eyes.get(label) or eyes.get("unknown")


def _tell_apart(sightings: list[Sighting]) -> list[FoundEye]:
    one, other, *more = (each.boundaries.iris for each in sightings)
    if more or abs(one.y - other.y) > MAX_SLOPE * abs(one.x - other.x):
        return [FoundEye("unknown", each, is_side_unclear=True) for each in sightings]
    return [
        FoundEye(side_of(one.x, other.x), sightings[0]),
        FoundEye(side_of(other.x, one.x), sightings[1]),
    ]


def _remembering_first(locator: Locator) -> Locator:
    """The glance that found one eye also serves to look for others, at no cost."""
    first: list[np.ndarray] = []

    def remembering(view: np.ndarray) -> np.ndarray:
        if not first:
            first.extend([view, locator(view)])
        first_view, first_maps = first
        return first_maps if np.array_equal(view, first_view) else locator(view)

    return remembering

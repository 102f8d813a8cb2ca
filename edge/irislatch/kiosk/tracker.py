"""Judge every frame cheaply: is someone there, and is the picture worth encoding?"""

import math
from typing import NamedTuple

import numpy as np

from irislatch.camera.sources import Frame
from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Eye, Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.vision import quality
from irislatch.vision.focus import PupilEdge
from irislatch.vision.locate import Sighting
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.sides import FoundEye

GONE_SECONDS = 0.8  # longer than any blink
NEAR_RADIUS = 45  # a live camera can wait for more than the least that a file must have
ALL_CLEAR = np.ones((4, 64), np.float32)


class Glimpse(NamedTuple):
    frame: Frame
    presence: int | None  # counts those who came; None while nobody is there
    found: list[FoundEye]
    flaw: Reason | None  # None if an eye is worth encoding

    @property
    def eyes(self) -> dict[Eye, Boundaries]:
        return {each.eye: each.sighting.boundaries for each in self.found}

    def probes(self, encoder: Encoder) -> list[Probe]:
        return list(map(Probe, encoder.describe_all(Pyramid(self.frame.pixels), self.found)))


class Scout:
    def __init__(self, expected_eyes: int) -> None:
        self._expected_eyes = expected_eyes
        self._near: Boundaries | None = None
        self._presence, self._seen_at = 0, -math.inf

    def look(self, frame: Frame, encoder: Encoder) -> Glimpse:
        pyramid = Pyramid(frame.pixels)
        found = encoder.find(pyramid, self._near, self._expected_eyes)
        self._near = found[0].sighting.boundaries if found else None

        is_same_visit = frame.taken - self._seen_at <= GONE_SECONDS
        if not found:
            return Glimpse(frame, self._presence if is_same_visit else None, [], "no_eye")
        self._presence += not is_same_visit
        self._seen_at = frame.taken
        flaws = [_flaw(pyramid, each.sighting) for each in found]
        return Glimpse(frame, self._presence, found, None if None in flaws else flaws[0])


def _flaw(frame: Pyramid, sighting: Sighting) -> Reason | None:
    iris, (hole, disc, visible) = sighting.boundaries.iris, sighting.maps.sum((1, 2))
    if iris.radius < NEAR_RADIUS:
        return "iris_too_small"
    sideways, upright = min(iris.x, frame.width - iris.x), min(iris.y, frame.height - iris.y)
    if sideways < 0.7 * iris.radius or upright < 0.5 * iris.radius:  # lids hide the top anyway
        return "iris_cut_off"
    if visible < quality.MIN_ENROLLMENT_VISIBLE * (disc - hole):
        return "eye_covered"
    if PupilEdge.of(frame, sighting.boundaries, ALL_CLEAR).blur() > quality.MAX_ENROLLMENT_BLUR:
        return "blurred"
    if sighting.boundaries.gaze > quality.MAX_GAZE:
        return "looking_away"
    return None

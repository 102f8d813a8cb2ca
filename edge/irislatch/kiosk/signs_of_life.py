"""Has this very iris done something that no picture of it can?

A sign is a pair of frames between which its pupil changed size, or its lids moved against it. The
change must be gradual, so that swapping two pictures is none. It counts only for an eye that
matches both frames.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Eye
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.kiosk.tracker import TrackedFrame
from irislatch.matching.pair import compare
from irislatch.vision.lid_motion import LidGauge
from irislatch.vision.pupil_change import PupilGauge
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.thumbnail import Thumbnail

# In iris radii. Pictures that were moved, bent and relit gave at most 0.003 and 0.15.
PUPIL_SIGN = 0.0055
LID_SIGN = 0.24

SAME_EYE_FMR = 1e-5
MOST_COVERED = 0.12  # share of the iris; a card that slides over a picture moves like a lid
KEPT_LOOKS = 90
KEPT_SIGNS = 8
KEPT_AROUND = 2  # iris radii


class Gauge(Protocol):
    def measure(self, later: Thumbnail) -> np.ndarray | None: ...


class Look:
    """One eye in one frame. It is encoded only if a sign comes to rest on it."""

    def __init__(self, encoder: Encoder, pixels: np.ndarray, boundaries: Boundaries) -> None:
        rows, columns = boundaries.iris.window(KEPT_AROUND, KEPT_AROUND)
        self._encoder = encoder
        self._pixels = pixels[rows, columns].copy()
        self._boundaries = Boundaries(
            *(each._replace(x=each.x - columns.start, y=each.y - rows.start) for each in boundaries)
        )

    @cached_property
    def _template(self) -> Template | None:
        capture = self._encoder.capture(Pyramid(self._pixels), self._boundaries)
        if capture.flaw() or capture.stages.interference.covered > MOST_COVERED:
            return None
        return capture.stages.template

    def shows(self, probe: Probe) -> bool:
        if self._template is None:
            return False
        distance = compare(self._template, probe.template(self._encoder)).distance
        return distance <= self._encoder.threshold(SAME_EYE_FMR)


class Movement:
    """One gauge's readings of one eye. They start anew whenever the gauge loses the eye."""

    def __init__(self, new_gauge: Callable[[Thumbnail], Gauge], least: float) -> None:
        self._new_gauge = new_gauge
        self._least = least
        self._gauge: Gauge | None = None
        self._readings = deque[np.ndarray](maxlen=KEPT_LOOKS)
        self._looks = deque[Look](maxlen=KEPT_LOOKS)

    def moved_since(self, thumbnail: Thumbnail, look: Look) -> Look | None:
        """The latest earlier look from which the eye has plainly and gradually moved."""
        reading = self._gauge.measure(thumbnail) if self._gauge else None
        if reading is None:
            self._gauge = self._new_gauge(thumbnail)
            self._readings.clear()
            self._looks.clear()
            self._looks.append(look)
            return None
        if not self._readings:
            self._readings.append(np.zeros_like(reading))
        self._readings.append(reading)
        self._looks.append(look)
        newest_first = np.array(self._readings)[::-1]
        largest_jump = np.maximum.accumulate(np.abs(np.diff(newest_first, axis=0)))
        gradual = np.abs(newest_first[1:] - reading) - largest_jump
        ages = np.flatnonzero((gradual > self._least).any(axis=1))
        return self._looks[-2 - int(ages[0])] if len(ages) else None


class SignsOfLife:
    """Of one visit. With liveness off it looks for none, and takes every eye to be alive."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._movements: dict[Eye, list[Movement]] = defaultdict(
            lambda: [Movement(PupilGauge, PUPIL_SIGN), Movement(LidGauge, LID_SIGN)]
        )
        self._signs = deque[tuple[Look, Look]](maxlen=KEPT_SIGNS)
        self._living: set[Probe] = set()

    def watch(self, tracked: TrackedFrame) -> None:
        if not self._encoder.liveness:
            return
        for eye, sighting, _ in tracked.found:
            thumbnail = Thumbnail.of(tracked.pyramid, sighting)
            look = Look(self._encoder, tracked.frame.pixels, sighting.boundaries)
            for movement in self._movements[eye]:
                if earlier := movement.moved_since(thumbnail, look):
                    self._signs.append((earlier, look))

    def came_from(self, probe: Probe) -> bool:
        if not self._encoder.liveness or probe in self._living:
            return True
        if any(first.shows(probe) and last.shows(probe) for first, last in self._signs):
            self._living.add(probe)
        return probe in self._living

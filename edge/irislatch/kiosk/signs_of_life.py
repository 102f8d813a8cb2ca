"""Has this very iris done something that no picture of it can?

A sign is a pair of frames between which its pupil changed size, or its lids moved against it. The
change must be gradual, so that swapping two pictures is none. It counts only for an eye that
matches both frames.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Eye
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.kiosk.tracker import TrackedFrame
from irislatch.matching.pair import compare
from irislatch.vision.lid_motion import LidGauge
from irislatch.vision.locate import Sighting
from irislatch.vision.pupil_change import PupilGauge
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.thumbnail import Thumbnail


class Sign(NamedTuple):
    """The least change, in iris radii: in all, and without its largest step between two frames."""

    whole: tuple[float, ...]  # one for each thing that a gauge reads
    gradual: tuple[float, ...]


# Each is about one and a half times the most that a moved, bent or relit picture gave.
PUPIL_SIGN = Sign(whole=(0.0045,), gradual=(0.0045,))
LID_SIGN = Sign(whole=(0.26, 0.37), gradual=(0.09, 0.17))  # down, and sideways

SAME_EYE_FMR = 1e-5
KEPT_LOOKS = 90
KEPT_SIGNS = 16
KEPT_AROUND = 2  # iris radii


class Gauge(Protocol):
    def measure(self, later: Thumbnail) -> np.ndarray | None: ...


class Look:
    """One eye in one frame. It is encoded only if a sign comes to rest on it."""

    def __init__(self, encoder: Encoder, frame: Pyramid, sighting: Sighting) -> None:
        boundaries = sighting.boundaries
        rows, columns = boundaries.iris.window(KEPT_AROUND, KEPT_AROUND)
        self.thumbnail = Thumbnail.of(frame, sighting)
        self._encoder = encoder
        self._pixels = frame.image[rows, columns].copy()
        self._boundaries = Boundaries(
            *(each._replace(x=each.x - columns.start, y=each.y - rows.start) for each in boundaries)
        )

    @cached_property
    def _template(self) -> Template | None:
        capture = self._encoder.capture(Pyramid(self._pixels), self._boundaries)
        return None if capture.flaw() else capture.stages.template

    def shows(self, probe: Probe) -> bool:
        if self._template is None:
            return False
        distance = compare(self._template, probe.template(self._encoder)).distance
        return distance <= self._encoder.threshold(SAME_EYE_FMR)


class Movement:
    """One gauge's readings of one eye. They start anew when the gauge loses the eye."""

    def __init__(self, new_gauge: Callable[[Thumbnail], Gauge], least: Sign) -> None:
        self._new_gauge = new_gauge
        self._least = least
        self._gauge: Gauge | None = None
        self._readings = deque[np.ndarray](maxlen=KEPT_LOOKS)
        self._looks = deque[Look](maxlen=KEPT_LOOKS)

    def signs_up_to(self, look: Look) -> list[tuple[Look, Look]]:
        """If the eye has moved gradually, the first and the last part of the move that is plain.

        Both are given, as one end of a blink shows too little of the iris to tell whose it is.
        """
        reading = self._gauge.measure(look.thumbnail) if self._gauge else None
        if reading is None:
            self._gauge = self._new_gauge(look.thumbnail)
            self._readings.clear()
            self._looks.clear()
            self._looks.append(look)
            return []
        if not self._readings:
            self._readings.append(np.zeros_like(reading))
        self._readings.append(reading)
        self._looks.append(look)
        newest_first = np.array(self._readings)[::-1]
        largest_jump = np.maximum.accumulate(np.abs(np.diff(newest_first, axis=0)))
        whole = np.abs(newest_first[1:] - reading)
        is_sign = (whole > self._least.whole) & (whole - largest_jump > self._least.gradual)
        ages = np.flatnonzero(is_sign.any(axis=1))
        if not len(ages):
            return []
        first = len(self._looks) - 2 - int(ages[0])
        return [self._plain_part(first, 1), self._plain_part(len(self._looks) - 1, -1)]

    def _plain_part(self, start: int, step: int) -> tuple[Look, Look]:
        end = start
        while (np.abs(self._readings[end] - self._readings[start]) <= self._least.whole).all():
            end += step
        return self._looks[start], self._looks[end]


class SignsOfLife:
    """Of one visit. With liveness off it looks for none, and takes every eye to be alive."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._movements: dict[Eye, list[Movement]] = defaultdict(
            lambda: [Movement(PupilGauge, PUPIL_SIGN), Movement(LidGauge, LID_SIGN)]
        )
        self._signs = deque[tuple[Look, Look]](maxlen=KEPT_SIGNS)
        self._living: set[Probe] = set()

    def watch(self, tracked: TrackedFrame) -> bool:
        """Returns whether this frame completes a sign."""
        if not self._encoder.liveness:
            return False
        signs = []
        for eye, sighting, _ in tracked.found:
            look = Look(self._encoder, tracked.pyramid, sighting)
            for movement in self._movements[eye]:
                signs += movement.signs_up_to(look)
        self._signs += signs
        return bool(signs)

    def came_from(self, probe: Probe) -> bool:
        if not self._encoder.liveness or probe in self._living:
            return True
        if any(first.shows(probe) and last.shows(probe) for first, last in self._signs):
            self._living.add(probe)
        return probe in self._living

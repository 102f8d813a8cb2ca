"""Look at every frame cheaply: is someone there, and is the picture worth encoding?"""

import threading
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from irislatch.camera.sources import Frame
from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Eye, Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import TO_ENCODE_A_FRAME, estimate
from irislatch.vision.sides import FoundEye

GONE_SECONDS = 0.8  # longer than any blink
SHUT_SECONDS = 2.5  # and than one that is made on purpose


class VisitState(Enum):
    NEW = auto()
    IN_ATTEMPT = auto()
    ANSWERED = auto()  # no automatic attempt starts until they have left


@dataclass(eq=False)
class Visit:
    """One person's stay in front of the camera."""

    last_seen: float
    state: VisitState = VisitState.NEW
    owes_sign_of_life: bool = False

    def has_ended_by(self, moment: float) -> bool:
        return moment - self.last_seen > (SHUT_SECONDS if self.owes_sign_of_life else GONE_SECONDS)


class TrackedFrame(NamedTuple):
    frame: Frame
    pyramid: Pyramid
    visit: Visit | None  # None while nobody is there
    found: list[FoundEye]
    flaw: Reason | None  # None if an eye is worth encoding

    @property
    def eyes(self) -> dict[Eye, Boundaries]:
        return {each.eye: each.sighting.boundaries for each in self.found}

    def probes(self, encoder: Encoder) -> list[Probe]:
        return list(map(Probe, encoder.describe_all(self.pyramid, self.found)))


class EyeTracker:
    def __init__(self, expected_eyes: int) -> None:
        self._expected_eyes = expected_eyes
        self._newest: TrackedFrame | None = None
        self._lock = threading.Lock()

    def track(self, frame: Frame, encoder: Encoder) -> TrackedFrame:
        """The newest frame so far. The preview and an attempt share one look at each."""
        with self._lock:
            if self._newest is None or self._newest.frame.taken < frame.taken:
                self._newest = self._look(frame, encoder, self._newest)
            return self._newest

    def _look(self, frame: Frame, encoder: Encoder, before: TrackedFrame | None) -> TrackedFrame:
        pyramid = Pyramid(frame.pixels)
        near = before.found[0].sighting.boundaries if before and before.found else None
        found = encoder.find(pyramid, near, self._expected_eyes)

        visit = before.visit if before else None
        if visit and visit.has_ended_by(frame.taken):
            visit = None
        if not found:
            return TrackedFrame(frame, pyramid, visit, [], "no_eye")
        visit = visit or Visit(frame.taken)
        visit.last_seen = frame.taken
        flaws = [estimate(pyramid, each.sighting).flaw_by(TO_ENCODE_A_FRAME) for each in found]
        flaw = flaws[0] if all(flaws) else None  # one good eye is enough
        return TrackedFrame(frame, pyramid, visit, found, flaw)

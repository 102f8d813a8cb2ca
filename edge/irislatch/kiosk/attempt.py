"""From one visitor's frames to the probes of one decision, or to one enrollment."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain

from irislatch.core.errors import CameraError, CaptureRejected, Eye, Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.eyes_to_enroll import EyesToEnroll, fit_to_enroll
from irislatch.identity.live_source import LiveSource, TryOut
from irislatch.identity.probe import Probes
from irislatch.kiosk.frame_choice import FrameChoice
from irislatch.kiosk.frame_collection import EyeProgress, FrameCollection
from irislatch.kiosk.tracker import TrackedFrame

DECISION_SECONDS = 6
ENROLLMENT_SECONDS = 15
UNASKED_SECONDS = 1  # most eyes show a sign of life by themselves in this time


class VisitFrames:
    """The frames of one visit, from the first that an attempt saw."""

    def __init__(self, first: TrackedFrame, following: Iterator[TrackedFrame]) -> None:
        self._first = first
        self._following = following
        self.flaw: Reason | None = None  # of the last frame that showed an eye
        self.is_answered = True  # if not, an automatic attempt may try this visit again

    def good_frames(self, seconds: float) -> Iterator[TrackedFrame]:
        """Those that are worth encoding, until the visitor leaves or their time is up."""
        end = self._first.frame.taken + seconds
        for tracked in chain([self._first], self._following):
            if tracked.visit is not self._first.visit or tracked.frame.taken > end:
                return
            if tracked.found:
                self.flaw = tracked.flaw
            if not tracked.flaw:
                yield tracked


# It holds a turn at the camera, and gives None if nobody comes.
WaitForVisit = Callable[["Attempt", Encoder], AbstractContextManager[VisitFrames | None]]


class Attempt(LiveSource):
    def __init__(self, wait_for_visit: WaitForVisit) -> None:
        self._wait_for_visit = wait_for_visit
        self.seen_at: float | None = None  # when the last frame that the answer rests on was taken
        self.progress: dict[Eye, EyeProgress] = {}
        self.asks_for_blink = False

    def probes(self, encoder: Encoder, try_out: TryOut) -> Probes | None:
        with self._wait_for_visit(self, encoder) as visit:
            if visit is None:
                return None
            choice = FrameChoice(encoder, try_out)
            try:
                self._follow(visit.good_frames(DECISION_SECONDS), choice)
            except CameraError:
                if not choice.has_finding:  # otherwise, that must still be recorded
                    raise
            visit.is_answered = choice.has_answer
        return choice.probes(visit.flaw or "no_eye")

    def eyes_to_enroll(self, encoder: Encoder, eye: Eye) -> EyesToEnroll:
        with self._wait_for_visit(self, encoder) as visit:
            if visit is None:
                raise CaptureRejected("no_eye")
            collection = FrameCollection(encoder, eye, self.progress)
            self._follow(visit.good_frames(ENROLLMENT_SECONDS), collection)
        if not (by_eye := collection.probes(visit.flaw or "blurred")):
            raise CaptureRejected(visit.flaw or "no_eye")
        return fit_to_enroll(encoder, by_eye)

    def _follow(self, frames: Iterable[TrackedFrame], taker: FrameChoice | FrameCollection) -> None:
        first_taken = math.inf
        for tracked in frames:
            assert tracked.visit
            self.seen_at = tracked.frame.taken
            first_taken = min(first_taken, self.seen_at)
            taker.take(tracked)
            if taker.is_done():
                return
            tracked.visit.owes_sign_of_life = owes = taker.needs_sign_of_life()
            self.asks_for_blink = owes and self.seen_at > first_taken + UNASKED_SECONDS

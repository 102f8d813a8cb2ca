"""From one visitor's frames to the probes of one decision, or to one enrollment."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import NamedTuple

from irislatch.core.errors import CameraError, CaptureRejected, Eye, Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.eyes_to_enroll import EyesToEnroll, fit_to_enroll
from irislatch.identity.live_source import LiveSource, TryOut
from irislatch.identity.probe import Probe, Probes
from irislatch.kiosk.frames import CHANCES, KEPT_FRAMES, frames_to_enroll, with_earlier
from irislatch.kiosk.tracker import TrackedFrame
from irislatch.vision.sides import may_be

DECISION_SECONDS = 6
ENROLLMENT_SECONDS = 15
SPACING = 0.15  # seconds; frames any nearer tell nothing new
# So many frames this far past the threshold are a stranger's.
SURE_FRAMES = 3
SURE_MARGIN = 0.06
SEEN_FRAMES = 5  # of each eye, for an enrollment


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


class EyeProgress(NamedTuple):
    done: float  # from 0 to 1
    quality: int


class Attempt(LiveSource):
    def __init__(self, wait_for_visit: WaitForVisit) -> None:
        self._wait_for_visit = wait_for_visit
        self.compared_at: float | None = None  # when the last compared frame was taken
        self.progress: dict[Eye, EyeProgress] = {}

    def probes(self, encoder: Encoder, try_out: TryOut) -> Probes | None:
        with self._wait_for_visit(self, encoder) as visit:
            if visit is None:
                return None
            frames = self._until_camera_fails(visit.good_frames(DECISION_SECONDS))
            eyes = self._best_eyes(frames, encoder, try_out)
            visit.is_answered = self.compared_at is not None
        return Probes(eyes or [Probe.failed(visit.flaw or "no_eye")], CHANCES)

    def eyes_to_enroll(self, encoder: Encoder, eye: Eye) -> EyesToEnroll:
        with self._wait_for_visit(self, encoder) as visit:
            if visit is None:
                raise CaptureRejected("no_eye")
            by_eye = self._collect(visit, encoder, eye)
        if not by_eye:
            raise CaptureRejected(visit.flaw or "no_eye")
        return fit_to_enroll(encoder, by_eye)

    def _until_camera_fails(self, frames: Iterator[TrackedFrame]) -> Iterator[TrackedFrame]:
        try:
            yield from frames
        except CameraError:
            if self.compared_at is None:  # otherwise, what was compared must still be recorded
                raise

    def _best_eyes(
        self, frames: Iterable[TrackedFrame], encoder: Encoder, try_out: TryOut
    ) -> list[Probe]:
        """Those of the first frame that matches; or else of the best one."""
        best: list[Probe] = []
        compared: list[Probe] = []
        far_frames = 0
        next_look = -math.inf
        for tracked in frames:
            if tracked.frame.taken < next_look:
                continue
            eyes = Probes(tracked.probes(encoder))
            if len(compared) + len(eyes.usable) > CHANCES:
                break
            averaged = [with_earlier(probe, compared) for probe in eyes.eyes]
            if _best_score(averaged) > _best_score(best):
                best = averaged
            if not eyes.usable:
                continue
            compared += eyes.usable
            self.compared_at = tracked.frame.taken
            decision = try_out(Probes(averaged, CHANCES))
            if decision.outcome == "match":
                return averaged
            if decision.outcome == "no_match" and decision.margin > SURE_MARGIN:
                far_frames += 1
                if far_frames == SURE_FRAMES:
                    break
            else:
                next_look = tracked.frame.taken + SPACING
        return best

    def _collect(self, visit: VisitFrames, encoder: Encoder, eye: Eye) -> dict[Eye, list[Probe]]:
        """The frames to store of each eye, or for one with too few, a probe that says why."""
        good: dict[Eye, list[Probe]] = {}
        poor: dict[Eye, Probe] = {}
        next_look = -math.inf
        for tracked in visit.good_frames(ENROLLMENT_SECONDS):
            if tracked.frame.taken < next_look:
                continue
            next_look = tracked.frame.taken + SPACING
            for probe in tracked.probes(encoder):
                if not may_be(probe.capture.eye, eye):
                    continue
                side = probe.capture.eye if eye == "unknown" else eye
                kept = good.setdefault(side, [])
                if probe.capture.flaw(to_enroll=True):
                    poor[side] = probe
                elif len(kept) < SEEN_FRAMES:
                    kept.append(probe)
            if len(good) > 1:  # a frame in which one of two eyes was alone has no side
                good.pop("unknown", None)
            self.progress = {side: _progress(kept) for side, kept in good.items() if kept}
            if good and all(len(kept) == SEEN_FRAMES for kept in good.values()):
                break

        chosen = {}
        for side, kept in good.items():
            if len(kept) >= KEPT_FRAMES:
                chosen[side] = frames_to_enroll(encoder, kept)
            else:
                chosen[side] = [poor.get(side) or Probe.failed(visit.flaw or "blurred")]
        return chosen


def _best_score(probes: list[Probe]) -> float:
    return max((probe.capture.score for probe in probes), default=-math.inf)


def _progress(kept: list[Probe]) -> EyeProgress:
    return EyeProgress(len(kept) / SEEN_FRAMES, round(kept[-1].capture.score))

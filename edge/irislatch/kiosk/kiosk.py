"""A camera and a door, with the verifier between them."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Literal, NamedTuple

from irislatch.camera.reader import Camera, without_dark_frames
from irislatch.camera.sources import open_source
from irislatch.core.decision import Decision
from irislatch.core.errors import CameraError, Eye
from irislatch.core.settings import Settings
from irislatch.encoding.encoder import Encoder
from irislatch.identity.verifier import Verifier
from irislatch.kiosk.attempt import Attempt, VisitFrames
from irislatch.kiosk.frame_collection import EyeProgress
from irislatch.kiosk.tracker import GONE_SECONDS, EyeTracker, TrackedFrame, Visit, VisitState
from irislatch.kiosk.turns import State, Turns

WAIT_SECONDS = 10  # for someone to come
FOLLOW_SECONDS = 0.1  # between looks at someone who has had their answer


class AttemptResult(NamedTuple):
    decision: Decision
    door: Literal["opened", "failed"] | None = None  # None if the webhook was not called


class Kiosk:
    """A live camera is always read in the background; a recording only if `realtime`."""

    def __init__(self, verifier: Verifier, settings: Settings, *, realtime: bool = False) -> None:
        if not settings.camera:
            raise CameraError("No camera is set")
        self.source = open_source(settings.camera)
        self._webhook = None
        if url := settings.door_for(self.source.is_live):
            from irislatch.kiosk.webhook import Webhook  # httpx takes 5 MB

            self._webhook = Webhook(url, settings.required_webhook_secret())
        self._encoder = verifier.encoder  # each attempt renews it, so no frame needs the store
        self._expected_eyes = settings.camera_eyes
        self._tracker = EyeTracker(self._expected_eyes)
        self._turns = Turns()
        self._running: Attempt | None = None
        self._is_closed = False
        self._camera = Camera(self.source) if realtime or self.source.is_live else None

    def __enter__(self) -> "Kiosk":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        if self._camera:
            self._camera.close()

    @property
    def fault(self) -> str | None:
        return self._camera.fault if self._camera else None

    @property
    def progress(self) -> dict[Eye, EyeProgress]:
        """Of an enrollment that is at the camera."""
        running = self._running
        return running.progress.copy() if running else {}

    @property
    def asks_for_blink(self) -> bool:
        running = self._running
        return running is not None and running.asks_for_blink

    def decide(
        self, verifier: Verifier, subject: str | None, *, automatic: bool = False
    ) -> AttemptResult:
        """Verify the subject, or with None identify; and on a match, call the door."""
        attempt = self.attempt(automatic=automatic)
        if subject is None:
            decision = verifier.identify(attempt)
        else:
            decision = verifier.verify(subject, attempt)
        if decision.outcome != "match" or self._webhook is None or attempt.seen_at is None:
            return AttemptResult(decision)
        seen_at = attempt.seen_at if self._camera else time.monotonic()
        if self._webhook.call(decision, seen_at):
            return AttemptResult(decision, "opened")
        verifier.log_door_failure(decision)
        return AttemptResult(decision, "failed")

    def attempt(self, *, automatic: bool = False) -> Attempt:
        """For the verifier, in place of an image.

        An automatic one waits for somebody new, and gives way to one that is requested.
        """
        return Attempt(partial(self._wait_for_visit, automatic))

    def frame_after(self, moment: float, timeout: float = 0.25) -> TrackedFrame | None:
        assert self._camera
        frame = self._camera.frame_after(moment, timeout)
        return self._tracker.track(frame, self._encoder) if frame else None

    @contextmanager
    def _wait_for_visit(
        self, automatic: bool, attempt: Attempt, encoder: Encoder
    ) -> Iterator[VisitFrames | None]:
        turn = self._turns.automatic() if automatic else self._turns.requested()
        with turn, closing(self._live() if self._camera else self._recorded()) as frames:
            self._encoder = encoder
            first = _first_frame_of_visit(frames, must_be_new=automatic)
            if first is None or first.visit is None:
                yield None
                return
            visit_frames = VisitFrames(first, frames)
            before = first.visit.state
            first.visit.state = VisitState.IN_ATTEMPT
            self._running = attempt
            try:
                yield visit_frames
            finally:
                self._running = None
                first.visit.owes_sign_of_life = False
                first.visit.state = VisitState.ANSWERED if visit_frames.is_answered else before
                if self._camera and before is VisitState.NEW and visit_frames.is_answered:
                    threading.Thread(target=self._follow, args=[first.visit], daemon=True).start()

    def _follow(self, visit: Visit) -> None:
        """Until they leave. If nobody looked meanwhile, they would pass for someone new."""
        moment = time.monotonic()
        while not self._is_closed and (tracked := self.frame_after(moment, GONE_SECONDS)):
            if tracked.visit is not visit:
                return
            moment = tracked.frame.taken + FOLLOW_SECONDS

    def _live(self) -> Generator[TrackedFrame, None, None]:
        """Only frames taken from now on: an older one may show the last person."""
        moment = time.monotonic()
        while self._turns.state is not State.HANDING_OVER:
            if self._is_closed:
                raise CameraError("The kiosk is stopping")
            if tracked := self.frame_after(moment):
                moment = tracked.frame.taken
                yield tracked
            elif fault := self.fault:
                raise CameraError(fault)
            elif time.monotonic() > moment + WAIT_SECONDS:  # all frames are black
                return

    def _recorded(self) -> Generator[TrackedFrame, None, None]:
        tracker = EyeTracker(self._expected_eyes)  # each attempt plays it from its start
        with closing(self.source.frames()) as frames:
            for frame in without_dark_frames(frames):
                yield tracker.track(frame, self._encoder)


def _first_frame_of_visit(frames: Iterator[TrackedFrame], must_be_new: bool) -> TrackedFrame | None:
    deadline = None
    for tracked in frames:
        is_new = tracked.visit is not None and tracked.visit.state is VisitState.NEW
        if tracked.found and (is_new or not must_be_new):
            return tracked
        deadline = deadline or tracked.frame.taken + WAIT_SECONDS
        if tracked.frame.taken > deadline:
            break
    return None

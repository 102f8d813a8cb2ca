"""A camera, a desk and a door. Attempts take turns at it."""

import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Literal, NamedTuple

from irislatch.camera.reader import Camera, lit
from irislatch.camera.sources import open_source
from irislatch.core.decision import Decision
from irislatch.core.errors import CameraBusy, CameraError, Eye
from irislatch.core.settings import Settings
from irislatch.identity.desk import Desk
from irislatch.identity.eyes_to_enroll import Captures
from irislatch.identity.probe import Probe
from irislatch.kiosk.attempt import SEEN_FRAMES, capture_live, decide_live
from irislatch.kiosk.tracker import Glimpse, Scout

WAIT_SECONDS = 10  # for someone to come


class Passage(NamedTuple):
    decision: Decision
    door: Literal["opened", "failed"] | None  # None if the webhook was not called


class EyeProgress(NamedTuple):
    done: float  # from 0 to 1
    quality: int


class Station:
    """A live camera is always read in the background; a recording only if `realtime`."""

    def __init__(self, desk: Desk, settings: Settings, *, realtime: bool = False) -> None:
        if not settings.camera:
            raise CameraError("No camera is set")
        self.source, self._desk = open_source(settings.camera), desk
        self._scout = Scout(settings.camera_eyes)
        self._webhook = None
        if url := settings.door_for(self.source.is_live):
            from irislatch.kiosk.webhook import Webhook  # httpx takes 5 MB

            self._webhook = Webhook(url, settings.required_webhook_secret())
        self._camera = Camera(self.source) if realtime or self.source.is_live else None
        self._newest: Glimpse | None = None
        self._spent: int | None = None  # the presence that has had its attempt
        self._attending: int | None = None  # and the one that is having it
        self._looking = threading.Lock()  # for the scout
        self._turn = threading.Lock()  # held by the attempt that is at the camera
        self._asked = threading.Lock()  # held by one that someone asked for, even while it waits
        self._is_closed = False
        self.progress: dict[Eye, EyeProgress] = {}

    def __enter__(self) -> "Station":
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

    def is_spent(self, glimpse: Glimpse) -> bool:
        return glimpse.presence == self._spent != self._attending

    def glimpse_after(self, moment: float, timeout: float = 0.25) -> Glimpse | None:
        """The preview and an attempt share one look at each frame."""
        assert self._camera
        if not (frame := self._camera.frame_after(moment, timeout)):
            return None
        with self._looking:
            if not self._newest or self._newest.frame.taken < frame.taken:
                self._newest = self._scout.look(frame, self._desk.encoder)
            return self._newest

    def attempt(self, caller: Desk, subject: str | None, *, unasked: bool = False) -> Passage:
        """An `unasked` one waits for a new person, and gives way to any other."""
        if subject is None:
            caller.bench.load_index()
        else:
            caller.admit(subject)
        with self._taking_turn(unasked) as glimpses:
            spent = self._spent
            decision, seen_at = decide_live(caller, glimpses, subject)
            if seen_at is None:  # nothing was compared, so no chance was used
                self._spent = spent
        if not (decision and seen_at is not None and self._webhook):
            return Passage(decision, None)
        is_open = self._webhook.call(decision, seen_at if self._camera else time.monotonic())
        return Passage(decision, "opened" if is_open else "failed")

    def captures(self, eye: Eye) -> Captures:
        def report(good: Mapping[Eye, list[Probe]]) -> None:
            self.progress = {
                side: EyeProgress(len(probes) / SEEN_FRAMES, round(probes[-1].capture.score))
                for side, probes in good.items()
                if probes
            }

        with self._taking_turn(unasked=False) as glimpses:
            try:
                return capture_live(self._desk.encoder, glimpses, eye, report)
            finally:
                self.progress = {}

    @contextmanager
    def _taking_turn(self, unasked: bool) -> Iterator[Iterator[Glimpse]]:
        if self._asked.locked() if unasked else not self._asked.acquire(blocking=False):
            raise CameraBusy("The camera is in use")
        try:
            if not self._turn.acquire(blocking=not unasked):
                raise CameraBusy("The camera is in use")
            try:
                with closing(self._waiting(unasked)) as glimpses:
                    yield glimpses
            finally:
                self._attending = None
                self._turn.release()
        finally:
            if not unasked:
                self._asked.release()

    def _waiting(self, unasked: bool) -> Generator[Glimpse, None, None]:
        """Glimpses, unless nobody new has come in time."""
        start, spent, presence = None, self._spent if unasked else None, None
        for glimpse in self._live(unasked) if self._camera else self._recorded():
            start = glimpse.frame.taken if start is None else start
            if presence or (glimpse.eyes and glimpse.presence != spent):
                self._spent = self._attending = presence = presence or glimpse.presence
                yield glimpse
            elif glimpse.frame.taken > start + WAIT_SECONDS:
                return

    def _live(self, unasked: bool) -> Iterator[Glimpse]:
        """Only frames taken from now on: an older one may show the last person."""
        moment = time.monotonic()
        while not (self._is_closed or (unasked and self._asked.locked())):
            if glimpse := self.glimpse_after(moment):
                moment = glimpse.frame.taken
                yield glimpse
            elif self.fault and self._attending:  # what was compared must still be recorded
                return
            elif self.fault:
                raise CameraError(self.fault)
            elif time.monotonic() > moment + WAIT_SECONDS:  # all frames are black
                return

    def _recorded(self) -> Iterator[Glimpse]:
        encoder = self._desk.encoder
        with closing(self.source.frames()) as frames:
            yield from (self._scout.look(frame, encoder) for frame in lit(frames))

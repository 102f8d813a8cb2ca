"""A source that is read all the time, so that no buffer fills, and reopened when it fails."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing

import cv2

from irislatch.camera.sources import Frame, Source
from irislatch.core.errors import CameraError, IrisError

STALL_SECONDS = 2
REOPEN_SECONDS = 0.5
BLACK = 6  # a mean gray level
STROBE_DIP = 0.4  # of the last frames' brightness


class Camera:
    """A recording is played at its own pace, over and over."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._newest: Frame | None = None
        self._fault: str | None = None
        self._recent_samples = deque[bytes](maxlen=8)  # more than a driver has buffers
        self._last_fresh_at = time.monotonic() + STALL_SECONDS  # opening takes a while
        self._arrived = threading.Condition()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str | None:
        if self._fault:
            return self._fault
        if time.monotonic() - self._last_fresh_at > STALL_SECONDS:
            return f"The camera {self.source.name} is frozen"
        return None

    def frame_after(self, moment: float, timeout: float) -> Frame | None:
        """The newest frame, once one was taken after the moment."""

        def fresh() -> Frame | None:
            return self._newest if self._newest and self._newest.taken > moment else None

        with self._arrived:
            return self._arrived.wait_for(fresh, timeout)

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(STALL_SECONDS)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                with closing(self.source.frames()) as frames:
                    in_real_time = frames if self.source.is_live else self._paced(frames)
                    for frame in without_dark_frames(self._fresh_only(in_real_time)):
                        with self._arrived:
                            self._newest = frame
                            self._arrived.notify_all()
            except (IrisError, cv2.error) as error:
                is_ours = isinstance(error, IrisError)  # OpenCV's message may hold a password
                self._fault = str(error) if is_ours else f"The camera {self.source.name} failed"
                self._stopped.wait(REOPEN_SECONDS)

    def _fresh_only(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """A frozen camera repeats its last pictures, which may show the last person."""
        opened_at = time.monotonic()
        for frame in frames:
            if self._stopped.is_set():
                return
            sample = frame.pixels[::4, ::4].tobytes()
            is_new = not self.source.is_live or sample not in self._recent_samples
            if is_new and frame.taken > time.monotonic() - STALL_SECONDS:
                self._fault = None
                self._last_fresh_at = time.monotonic()
                self._recent_samples.append(sample)
                yield frame
            elif time.monotonic() - max(self._last_fresh_at, opened_at) > STALL_SECONDS:
                raise CameraError(f"The camera {self.source.name} is frozen")

    def _paced(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        due = time.monotonic()
        previous_taken = None
        for frame in frames:
            due = max(due + frame.taken - (previous_taken or 0), time.monotonic())
            time.sleep(max(due - time.monotonic(), 0.001))
            yield Frame(frame.pixels, time.monotonic())
            previous_taken = frame.taken
        if previous_taken is None:
            raise CameraError(f"{self.source.name} holds no frames")
        time.sleep(0.03)


def without_dark_frames(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Without the dark frames between a strobing light's flashes."""
    recent = 0.0
    for frame in frames:
        brightness = float(frame.pixels[::8, ::8].mean())
        recent = max(brightness, 0.85 * recent)
        if brightness > max(BLACK, STROBE_DIP * recent):
            yield frame

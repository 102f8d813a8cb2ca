"""What the `camera` setting can name."""

import re
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.camera import demo
from irislatch.core.errors import CameraError
from irislatch.datasets.folders import image_files
from irislatch.vision.images import read_gray

RECORDED_RATE = 30  # frames a second, for a folder, or a video that does not say
TIMEOUTS = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 3000)
# How old a frame may be, in seconds, when it comes fresh from the driver or over a network.
DEVICE_LAG = 0.07
STREAM_LAG = 0.5
MIN_WAIT = 0.3  # of the time between frames; one that comes sooner was waiting in a buffer
WAITS_IN_A_ROW = 3  # on a busy machine, a buffered frame can take long too


class Frame(NamedTuple):
    pixels: np.ndarray
    taken: float  # at the earliest; by time.monotonic, or from the start of a recording


@dataclass(frozen=True)
class Source:
    name: str  # with no password
    is_live: bool
    frames: Callable[[], Generator[Frame, None, None]]  # opens it anew


def open_source(spec: str) -> Source:
    if re.fullmatch(r"demo(:\d{1,9})?", spec):
        _, _, visitor = spec.partition(":")
        visitors = [demo.Visitor(int(visitor))] if visitor else demo.VISITORS
        return Source(spec, False, lambda: _timed(demo.visits(visitors), demo.FRAME_RATE))
    if re.fullmatch(r"\d{1,3}", spec) or spec.startswith("/dev/"):
        return _live(spec, int(spec) if spec.isdigit() else spec, cv2.CAP_V4L2, DEVICE_LAG)
    is_url = re.match(r"[a-zA-Z][a-zA-Z0-9+]*://", spec)
    if " ! " in spec:
        if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            raise CameraError("This OpenCV has no GStreamer. On a Jetson, use JetPack's own")
        lag = STREAM_LAG if "://" in spec else DEVICE_LAG
        return _live("(GStreamer)", spec, cv2.CAP_GSTREAMER, lag)
    if is_url and not spec.lower().startswith("file:"):
        without_secrets = re.sub(r"(?<=://).*@|\?.*", "", spec)
        return _live(without_secrets, spec, cv2.CAP_FFMPEG, STREAM_LAG)
    path = Path(spec.removeprefix("file://")).expanduser()
    if path.is_dir():
        files = image_files(path, "*")
        if not files:
            raise CameraError(f"No images in {path}: looked in the folder itself")
        return Source(spec, False, lambda: _timed(map(read_gray, files), RECORDED_RATE))
    if not path.is_file():
        raise CameraError(f"There is no camera, file or folder {spec}")
    return Source(spec, False, partial(_recording, path))


def devices() -> list[str]:
    return sorted(map(str, Path("/dev").glob("video*")))


def _live(name: str, target: int | str, backend: int, lag: float) -> Source:
    def frames() -> Generator[Frame, None, None]:
        video = _opened(name, target, backend)
        try:
            period = 1 / (_frame_rate(video) or RECORDED_RATE)
            taken = -np.inf
            waits = 0
            answered = time.monotonic()
            while True:
                asked = time.monotonic()
                asked_late = asked - answered > period  # so the buffer has been filling
                if not video.grab():
                    raise CameraError(f"The camera {name} gives no frames")
                answered = time.monotonic()
                had_to_wait = answered - asked > MIN_WAIT * period
                if had_to_wait and not asked_late:
                    waits += 1
                else:
                    waits = 0
                if waits >= WAITS_IN_A_ROW:
                    taken = asked - lag
                yield Frame(_retrieved(video, name), taken)  # a buffered one keeps the older time
        finally:
            video.release()

    return Source(name, True, frames)


def _recording(path: Path) -> Generator[Frame, None, None]:
    video = _opened(str(path), str(path), cv2.CAP_FFMPEG)
    try:
        images = (_retrieved(video, str(path)) for _ in iter(video.grab, False))
        yield from _timed(images, _frame_rate(video) or RECORDED_RATE)
    finally:
        video.release()


def _timed(images: Iterator[np.ndarray], rate: float) -> Generator[Frame, None, None]:
    return (Frame(pixels, number / rate) for number, pixels in enumerate(images))


def _opened(name: str, target: int | str, backend: int) -> cv2.VideoCapture:
    # It would print passwords. JetPack 6's OpenCV has this call in its older place.
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)
    video = cv2.VideoCapture(target, backend, TIMEOUTS if backend == cv2.CAP_FFMPEG else ())
    if not video.isOpened():
        raise CameraError(f"Cannot open the camera {name}")
    return video


def _frame_rate(video: cv2.VideoCapture) -> float | None:
    rate = video.get(cv2.CAP_PROP_FPS)
    return rate if 1 <= rate <= 240 else None


def _retrieved(video: cv2.VideoCapture, name: str) -> np.ndarray:
    is_decoded, pixels = video.retrieve()
    if not is_decoded:
        raise CameraError(f"The camera {name} gave a frame that cannot be decoded")
    return read_gray(pixels)

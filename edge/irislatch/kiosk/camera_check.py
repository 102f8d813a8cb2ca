"""Watch a camera for a moment, and say what it shows."""

import time
from contextlib import closing
from dataclasses import dataclass

from irislatch.camera.sources import open_source
from irislatch.core.errors import ADVICE, IrisError
from irislatch.encoding.encoder import Encoder

SECONDS = 3
SAMPLE_EVERY = 8  # frames; the rest are only counted, so that the rate is the camera's own


@dataclass(frozen=True)
class CameraReport:
    camera: str
    size: str | None = None
    frames_per_second: float | None = None
    quality: int | None = None  # the best that was seen, from 0 to 100
    note: str | None = None  # advice, or why there are no frames


def check_camera(spec: str, encoder: Encoder) -> CameraReport:
    name = "the camera"
    times: list[float] = []
    samples = []
    try:
        source = open_source(spec)
        name = source.name
        with closing(source.frames()) as frames:
            for frame in frames:
                times.append(time.monotonic() if source.is_live else frame.taken)
                if len(times) % SAMPLE_EVERY in (1, 2):  # two, in case the light strobes
                    samples.append(frame.pixels)
                if times[-1] - times[0] > SECONDS:
                    break
    except IrisError as error:
        return CameraReport(name, note=str(error))
    if not samples:
        return CameraReport(name, note="It holds no frames")
    best = max(map(encoder.best_capture, samples), key=lambda capture: capture.score)
    rate = round((len(times) - 1) / (times[-1] - times[0]), 1) if len(times) > 1 else None
    flaw = best.flaw(to_enroll=True)
    height, width = samples[0].shape
    return CameraReport(
        name, f"{width}x{height}", rate, round(max(best.score, 0)), flaw and ADVICE[flaw]
    )

"""Time each feature, on rendered eyes."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from irislatch.encoder import Encoder
from irislatch.matching.gallery import Gallery, compare
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.verifier import Verifier

EYES = 40
GALLERY_SIZES = (1_000, 1_000_000)


@dataclass(frozen=True)
class Timing:
    what: str
    milliseconds: float  # the median call
    per_second: float  # frames, comparisons or commands


def measure_speed(encoder: Encoder, seconds: float) -> Iterator[Timing]:
    """Each measurement runs for about `seconds`, on one core."""
    cv2.setNumThreads(1)

    def timed(what: str, calls: list[partial[object]], items: int = 1) -> Timing:
        median = _median_seconds(calls, seconds)
        return Timing(what, 1000 * median, items / median)

    frames = [render_eye(eye, Shot.random(eye)).image for eye in range(EYES)]
    jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
    large = [cv2.resize(frame, (4000, 3000)) for frame in frames[:4]]
    for what, sources in {
        "640x480 array": frames,
        "640x480 JPEG": jpegs,
        "4000x3000 array": large,
    }.items():
        yield timed(f"encode, {what}", [partial(encoder.inspect, source) for source in sources])

    templates = [encoder.inspect(frame).template for frame in frames]
    yield timed("compare", [partial(compare, templates[0], other) for other in templates])
    gallery = Gallery(threads=1)
    for size in GALLERY_SIZES:
        for template in islice(cycle(templates), size - len(gallery)):
            gallery.add(len(gallery), template)
        yield timed(
            f"Gallery.distances, {size:,}", [partial(gallery.distances, templates[0])], size
        )

    with TemporaryDirectory() as folder:
        store, probe = Path(folder, "bench.db"), Path(folder, "probe.jpg")
        enrolled = [render_eye(eye).image for eye in range(EYES)]
        probe.write_bytes(cv2.imencode(".jpg", enrolled[0])[1].tobytes())
        with Verifier(store, bundle=encoder.bundle) as verifier:
            enrollments = [partial(verifier.enroll, str(n), eye) for n, eye in enumerate(enrolled)]
            median = float(np.median([_seconds(enroll) for enroll in enrollments]))
            yield Timing("Verifier.enroll", 1000 * median, 1 / median)
            yield timed("Verifier.verify", [partial(verifier.verify, "0", probe)])
            yield timed(f"Verifier.identify, {EYES}", [partial(verifier.identify, probe)])
        for what, arguments in {
            "import numpy, cv2, onnxruntime": ["-c", "import numpy, cv2, onnxruntime"],
            "irislatch verify": [
                "-m",
                "irislatch",
                "verify",
                "0",
                str(probe),
                "--store",
                str(store),
            ],
            "irislatch --help": ["-m", "irislatch", "--help"],
        }.items():
            run = partial(subprocess.check_output, [sys.executable, *arguments])
            yield timed(f"process: {what}", [run])


def _median_seconds(calls: list[partial[object]], duration: float) -> float:
    calls[0]()  # pays for loading and compiling
    spent: list[float] = []
    turns, deadline = cycle(calls), time.perf_counter() + duration
    while len(spent) < 3 or time.perf_counter() < deadline:
        spent.append(_seconds(next(turns)))
    return statistics.median(spent)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start

"""Time each feature, on rendered eyes."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from irislatch.encoder import Encoder
from irislatch.inference.bundle import NETWORKS
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.matching.gallery import Gallery, compare
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.verifier import Verifier
from irislatch.vision.images import ImageSource
from irislatch.vision.locate import View, look
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid

EYES = 40
SMALL_GALLERY = 1_000
LARGE_GALLERY_BITS = 4096 * 1_000_000  # a million of the default code, which take a gigabyte


@dataclass(frozen=True)
class Timing:
    what: str
    milliseconds: float  # the median call
    per_second: float  # frames, comparisons or commands


@dataclass(frozen=True)
class NetworkCost:
    network: str
    parameters: int
    bytes: int
    milliseconds: float  # for one view or strip


def network_costs(encoder: Encoder, seconds: float) -> list[NetworkCost]:
    stages, bundle = encoder.inspect(render_eye(0).image), encoder.bundle
    strip = to_levels(stages.strip)
    view = look(Pyramid(stages.image), View.close_up(stages.boundaries.iris))
    costs = []
    for name, inputs in zip(NETWORKS, ([view], [strip], [strip, stages.visible]), strict=True):
        graph = bundle.networks[name]
        median = _median_seconds([partial(OnnxRunner(graph, threads=1), *inputs)], seconds)
        costs.append(NetworkCost(name, bundle.manifest.parameters[name], len(graph), 1000 * median))
    return costs


def measure_speed(encoder: Encoder, seconds: float) -> Iterator[Timing]:
    """Each measurement runs for about `seconds`, on one core."""
    cv2.setNumThreads(1)

    def timed(what: str, calls: list[Callable[[], object]], items: int = 1) -> Timing:
        median = _median_seconds(calls, seconds)
        return Timing(what, 1000 * median, items / median)

    frames = [render_eye(eye, Shot.random(eye)).image for eye in range(EYES)]
    jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
    large = [cv2.resize(frame, (4000, 3000)) for frame in frames[:4]]
    inputs: dict[str, Sequence[ImageSource]] = {
        "640x480 array": frames,
        "640x480 JPEG": jpegs,
        "4000x3000 array": large,
    }
    for what, sources in inputs.items():
        yield timed(f"encode, {what}", [partial(encoder.inspect, source) for source in sources])

    templates = [encoder.inspect(frame).template for frame in frames]
    yield timed("compare", [partial(compare, templates[0], other) for other in templates])
    gallery = Gallery(threads=1)
    for size in (SMALL_GALLERY, LARGE_GALLERY_BITS // templates[0].format.bits):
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


def _median_seconds(calls: list[Callable[[], object]], duration: float) -> float:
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

"""The parts of `irislatch bench`, and one run of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from rich.progress import Progress

from irislatch.core.errors import IrisError
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.speed.benchmark import Benchmark
from irislatch.evaluation.speed.camera import camera
from irislatch.evaluation.speed.commands import commands
from irislatch.evaluation.speed.encoding import encoding
from irislatch.evaluation.speed.matching import matching
from irislatch.evaluation.speed.scale import scale
from irislatch.evaluation.speed.service import service
from irislatch.evaluation.speed.timing import Timing
from irislatch.evaluation.speed.verifier import batches, deciding

PARTS = {
    "encode": encoding,
    "match": matching,
    "store": deciding,
    "command": commands,
    "service": service,
    "camera": camera,
    "batch": batches,
    "scale": scale,
}


def measure_speed(
    encoder: Encoder, parts: Sequence[str], large: int, seconds: float, progress: Progress
) -> Iterator[Timing]:
    unknown = set(parts) - PARTS.keys()
    if unknown:
        raise IrisError(f"There is no part {min(unknown)!r}; choose from {','.join(PARTS)}")
    cv2.setNumThreads(1)
    with TemporaryDirectory() as folder:
        bench = Benchmark(encoder, Path(folder), large, seconds)
        for part in progress.track(dict.fromkeys(parts), description="time"):
            yield from PARTS[part](bench)

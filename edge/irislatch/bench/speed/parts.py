"""Time each feature through each interface, on rendered eyes and synthetic codes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from rich.progress import Progress

from irislatch.bench.speed import interfaces, library
from irislatch.bench.speed.rig import Rig, Timing
from irislatch.encoder import Encoder
from irislatch.errors import IrisError

PARTS = {
    "encode": library.encoding,
    "match": library.matching,
    "store": library.deciding,
    "command": interfaces.commands,
    "service": interfaces.service,
    "camera": interfaces.camera,
    "batch": library.batches,
}


def measure_speed(
    encoder: Encoder, parts: Sequence[str], large: int, seconds: float, progress: Progress
) -> Iterator[Timing]:
    if unknown := set(parts) - PARTS.keys():
        raise IrisError(f"There is no part {min(unknown)!r}; choose from {','.join(PARTS)}")
    cv2.setNumThreads(1)
    with TemporaryDirectory() as folder:
        rig = Rig(
            encoder,
            Path(folder),
            large,
            seconds,
            encoder.networks.backend,
            encoder.networks.precision,
        )
        for part in progress.track(parts, description="time"):
            yield from PARTS[part](rig)

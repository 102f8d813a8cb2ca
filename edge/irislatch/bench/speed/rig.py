"""What the timings share: a clock, rendered eyes, and scratch stores."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from rich.progress import Progress

from irislatch.bench.stress.cost import require_memory
from irislatch.bench.stress.scenario import Scenario
from irislatch.bench.stress.scratch_store import fill_store
from irislatch.encoder import Encoder
from irislatch.inference.bundle import bundle_folder
from irislatch.store.file import Store
from irislatch.synthetic.calibrated_codes import MODEL_FILE, CalibratedCodes, CodeModel
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.verifier import Verifier

EYES = 24
SMALL = 100
SUBJECT = "visitor"
QUIET = Progress(disable=True)


@dataclass(frozen=True)
class Timing:
    what: str
    milliseconds: float  # the median call
    p99_ms: float
    per_second: float  # frames, templates or calls
    note: str = ""

    @classmethod
    def of(cls, what: str, seconds: Sequence[float], items: int = 1, note: str = "") -> "Timing":
        median, slow = np.quantile(seconds, [0.5, 0.99]).tolist()
        return cls(what, 1000 * median, 1000 * slow, items / median, note)

    def row(self) -> list[str]:
        times = f"{self.milliseconds:.3f}", f"{self.p99_ms:.3f}", f"{self.per_second:,.1f}"
        return [self.what, *times, self.note]


@dataclass(frozen=True)
class Rig:
    encoder: Encoder
    folder: Path
    large: int
    seconds: float
    backend: str = "cpu"
    precision: str = "auto"

    def verifier(self, size: int) -> Verifier:
        return Verifier(self.store(size), backend=self.backend, precision=self.precision)

    @property
    def sizes(self) -> list[int]:
        return sorted({min(SMALL, self.large), self.large})

    @cached_property
    def frames(self) -> list[np.ndarray]:
        return [render_eye(eye, Shot.random(eye)).image for eye in range(EYES)]

    @cached_property
    def probe(self) -> Path:
        """A JPEG of SUBJECT."""
        cv2.imwrite(
            str(path := self.folder / "probe.jpg"), render_eye(1, Shot(seed=1, tilt=4)).image
        )
        return path

    def scenario(self, size: int) -> Scenario:
        """For speed, the default bundle's statistics will do in any code's geometry."""
        manifest = self.encoder.bundle.manifest
        model = CodeModel.load(bundle_folder("default") / MODEL_FILE)
        codes = CalibratedCodes(model.model_copy(update={"code": manifest.code}))
        require_memory(scenario := Scenario(codes, size, 1, 1, EYES, manifest.calibration))
        return scenario

    def store(self, size: int) -> Path:
        """Of synthetic people, and SUBJECT."""
        if not (path := self.folder / f"{size}.db").exists():
            fill_store(Store(path), self.scenario(size), self.encoder.bundle, QUIET)
            with Verifier(path) as verifier:
                verifier.enroll(SUBJECT, render_eye(1).image)
        return path

    def timed(self, what: str, calls: Iterable[Callable[[], object]], items: int = 1) -> Timing:
        return Timing.of(what, self.times(calls), items)

    def times(self, calls: Iterable[Callable[[], object]]) -> list[float]:
        turns, spent = cycle(calls), list[float]()
        next(turns)()  # pays for loading and compiling
        deadline = time.perf_counter() + self.seconds
        while len(spent) < 3 or time.perf_counter() < deadline:
            spent.append(seconds_of(next(turns)))
        return spent


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start

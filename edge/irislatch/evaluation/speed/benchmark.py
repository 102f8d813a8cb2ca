"""What the timings share: a clock, rendered eyes, and scratch stores."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rich.progress import Progress

from irislatch.datasets.manifest import Sample
from irislatch.datasets.rendered import render_samples
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.speed.timing import Timing, seconds_of
from irislatch.evaluation.stress.cost import require_memory
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.evaluation.stress.scratch_store import fill_store
from irislatch.identity.verifier import Verifier
from irislatch.inference.bundle import bundle_folder
from irislatch.store.file import Store
from irislatch.synthetic.calibrated_codes import MODEL_FILE, CalibratedCodes, CodeModel
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.images import read_gray

EYES = 24
SET_IMAGES = 400
SMALL = 1000  # templates
TWELVE_MEGAPIXELS = 4000, 3000
SUBJECT = "visitor"
QUIET = Progress(disable=True)


@dataclass(frozen=True)
class Benchmark:
    """One run of `irislatch bench`."""

    encoder: Encoder
    folder: Path
    large: int  # templates in the large gallery
    seconds: float  # how long to time each row

    @property
    def options(self) -> dict[str, Any]:
        """The settings that say what runs the networks."""
        networks = self.encoder.networks
        liveness = self.encoder.liveness
        return {"backend": networks.backend, "precision": networks.precision, "liveness": liveness}

    def verifier(self, size: int) -> Verifier:
        return Verifier(self.store(size), **self.options)

    @property
    def sizes(self) -> list[int]:
        return sorted({min(SMALL, self.large), self.large})

    @cached_property
    def frames(self) -> list[np.ndarray]:
        return [render_eye(eye, Shot.random(eye)).image for eye in range(EYES)]

    @cached_property
    def probe(self) -> Path:
        """A JPEG of SUBJECT."""
        return self.save_picture("probe.jpg", render_eye(1, Shot(seed=1, tilt=4)).image)

    def save_picture(self, name: str, pixels: np.ndarray) -> Path:
        cv2.imwrite(str(self.folder / name), pixels)
        return self.folder / name

    def enlarged_probe(self, size: tuple[int, int]) -> Path:
        return self.save_picture(f"probe-{size[0]}.jpg", cv2.resize(read_gray(self.probe), size))

    @cached_property
    def samples(self) -> list[Sample]:
        """Two PNGs each of eyes that no store has."""
        eyes = range(1000, 1000 + SET_IMAGES // 2)
        rendered = render_samples(self.folder / "set", eyes, 2, (640, 480))
        return [replace(sample, mask=None) for sample in rendered]

    def scenario(self, size: int) -> Scenario:
        """For speed, the default bundle's statistics will do in any code's geometry."""
        manifest = self.encoder.bundle.manifest
        model = CodeModel.load(bundle_folder("default") / MODEL_FILE)
        codes = CalibratedCodes(model.model_copy(update={"code": manifest.code}))
        scenario = Scenario(
            codes, size, eyes=1, templates_per_eye=1, probes=EYES, calibration=manifest.calibration
        )
        require_memory(scenario)
        return scenario

    def store(self, size: int) -> Path:
        """Of synthetic people, and SUBJECT."""
        path = self.folder / f"{size}.db"
        if not path.exists():
            fill_store(Store(path), self.scenario(size), self.encoder.bundle, QUIET)
            with Verifier(path) as verifier:
                verifier.enroll(SUBJECT, render_eye(1).image)
        return path

    def timed(self, what: str, calls: Iterable[Callable[[], object]], items: int = 1) -> Timing:
        return Timing.of(what, self.times(calls), items)

    def times(self, calls: Iterable[Callable[[], object]]) -> list[float]:
        turns = cycle(calls)
        next(turns)()  # pays for loading and compiling
        spent: list[float] = []
        deadline = time.perf_counter() + self.seconds
        while len(spent) < 3 or time.perf_counter() < deadline:
            spent.append(seconds_of(next(turns)))
        return spent

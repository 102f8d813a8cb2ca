"""Every training image, unwrapped once by the trained locator, as the device would."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import Outline
from irislatch.core.errors import CaptureRejected, IrisError
from irislatch.datasets.manifest import Sample
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import Locator, Sighting, zoom_in
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.surround import SURROUND_SHAPE, unwrap_surround
from irislatch.vision.unwrap import unwrap, unwrap_mask
from irislatch_trainer.augment.optics import spoil
from irislatch_trainer.data.cameras import shares
from irislatch_trainer.data.labels import labeled_eye, map_images, predicted_mask
from irislatch_trainer.loop.run import Run
from irislatch_trainer.networks.unets import MASK_SHAPE, STRIP_SHAPE

RECORD = np.dtype(
    [
        ("eye", np.int64),
        ("dilation", np.float32),  # the pupil's radius over the iris's
        ("strip", np.uint8, STRIP_SHAPE),
        ("mask", np.uint8, MASK_SHAPE),
        ("surround", np.uint8, SURROUND_SHAPE),
    ]
)
NOT_FOUND = -1
SPOIL_EVERY = 6


class Strips:
    """One camera's strips and their masks, mapped from disk."""

    def __init__(self, path: Path, odds: np.ndarray | None = None) -> None:
        self._path = path
        self._odds = odds
        self.records = np.load(path, mmap_mode="r")
        eyes = np.array(self.records["eye"])
        self.found = np.flatnonzero(eyes != NOT_FOUND)
        by_eye = self.found[eyes[self.found].argsort(kind="stable")]
        groups = np.split(by_eye, np.flatnonzero(np.diff(eyes[by_eye])) + 1)
        self.dilations = np.array(self.records["dilation"])
        self.eyes = [group for group in groups if len(group) > 1]

    def __reduce__(self) -> tuple[type["Strips"], tuple[Path, np.ndarray | None]]:
        return Strips, (self._path, self._odds)  # a loader process maps the file, not a copy

    def favoring(self, odds: np.ndarray) -> "Strips":
        """The same strips, with each eye drawn in proportion to its odds."""
        return Strips(self._path, odds / odds.sum())

    def draw_eyes(self, rng: Generator, count: int) -> list[np.ndarray]:
        """The rows of each of `count` different eyes, or of all if there are fewer."""
        total = len(self.eyes)
        drawn = rng.choice(total, min(count, total), replace=False, p=self._odds)
        return [self.eyes[eye] for eye in drawn]


def mix_cameras(rng: Generator, cameras: list[Strips], size: int) -> list[tuple[Strips, int]]:
    """Every batch holds the cameras in the same shares, so that batch norm learns no camera."""
    sizes = [len(camera.found) for camera in cameras]
    if not any(sizes):
        raise IrisError("The locator finds no eye in the training images; train it for longer")
    edges = np.floor(size * shares(sizes).cumsum() + rng.uniform(0.01, 0.99)).astype(int)
    return list(zip(cameras, np.diff(edges, prepend=0).tolist(), strict=True))


@dataclass(frozen=True)
class Unwrapper:
    run: Run
    locator: Locator
    outline: Outline

    def camera(self, number: int, samples: list[Sample]) -> Strips:
        return self._unwrap_all(f"strips-{number}", samples, range(len(samples)), spoiled=False)

    def spoiled(self, number: int, samples: list[Sample]) -> Strips:
        """Some of the images again, blurred past use.

        The blur comes before unwrapping, because what such captures share comes from outside the
        strip: the pupil, the lids and the glints all bleed into it.
        """
        rows = range(0, len(samples), SPOIL_EVERY)
        return self._unwrap_all(f"spoiled-{number}", samples, rows, spoiled=True)

    def _unwrap_all(self, name: str, samples: list[Sample], rows: range, spoiled: bool) -> Strips:
        def to_record(row: int) -> tuple[object, ...]:
            sample = samples[row]
            image = read_gray(samples[row].path)
            try:
                sighting = labeled_eye(image, sample, self.locator)
                if spoiled:
                    rng = np.random.default_rng([self.run.seed, row])
                    near = sighting.boundaries
                    image = spoil(rng, image, near.iris.radius)
                    sighting = zoom_in(Pyramid(image), self.locator, near.iris)
            except CaptureRejected:
                return NOT_FOUND, 0, 0, 0, 0
            return self._record(sample, image, sighting)

        def write(path: Path) -> None:
            records = np.lib.format.open_memmap(path, "w+", RECORD, (len(rows),))
            unwrapped = self.run.track(map_images(to_record, rows), len(rows), name)
            for place, record in enumerate(unwrapped):
                records[place] = record
            records.flush()

        return Strips(self.run.cached(f"{name}.npy", write))

    def _record(self, sample: Sample, image: np.ndarray, sighting: Sighting) -> tuple[object, ...]:
        frame = Pyramid(image)
        boundaries = sighting.boundaries.drawn_as(self.outline)
        if sample.mask:
            mask = read_mask(sample.mask, image.shape)
        else:
            mask = predicted_mask(sighting, image.shape)
        return (
            _eye_number(sample),
            boundaries.pupil.radius / boundaries.iris.radius,
            unwrap(frame, boundaries, STRIP_SHAPE),
            unwrap_mask(mask, boundaries, MASK_SHAPE),
            unwrap_surround(frame, boundaries),
        )


def _eye_number(sample: Sample) -> int:
    """The same in every camera that shows this eye."""
    return int.from_bytes(hashlib.sha256(repr(sample.identity).encode()).digest()[:7], "big")

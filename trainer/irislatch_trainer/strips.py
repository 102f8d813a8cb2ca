"""Every training image, unwrapped once by the trained locator, as the device would."""

import hashlib
from pathlib import Path

import numpy as np

from irislatch.errors import CaptureRejected
from irislatch.manifest import Sample
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import Locator, locate
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import unwrap, unwrap_mask
from irislatch_trainer.augment import spoil
from irislatch_trainer.labels import map_images, predicted_mask
from irislatch_trainer.networks import MASK_SHAPE, STRIP_SHAPE
from irislatch_trainer.run import Run

RECORD = np.dtype(
    [("eye", np.int64), ("strip", np.uint8, STRIP_SHAPE), ("mask", np.uint8, MASK_SHAPE)]
)
NOT_FOUND = -1
SPOIL_EVERY = 6


class Strips:
    """One camera's strips and their masks, mapped from disk."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.records = np.load(path, mmap_mode="r")
        eyes = np.array(self.records["eye"])
        self.found = np.flatnonzero(eyes != NOT_FOUND)
        by_eye = self.found[eyes[self.found].argsort(kind="stable")]
        groups = np.split(by_eye, np.flatnonzero(np.diff(eyes[by_eye])) + 1)
        self.eyes = [group for group in groups if len(group) > 1]

    def __reduce__(self) -> tuple[type["Strips"], tuple[Path]]:
        return Strips, (self._path,)  # a loader process maps the file, and copies nothing


def unwrap_camera(run: Run, number: int, samples: list[Sample], locator: Locator) -> Strips:
    return _unwrap_all(run, f"strips-{number}", samples, range(len(samples)), locator, None)


def unwrap_spoiled(run: Run, number: int, samples: list[Sample], locator: Locator) -> Strips:
    """Some of the images again, blurred past use.

    The blur comes before unwrapping, because what such captures share comes from outside the
    strip: the pupil, the lids and the glints all bleed into it.
    """
    rows = range(0, len(samples), SPOIL_EVERY)
    return _unwrap_all(run, f"spoiled-{number}", samples, rows, locator, run.seed)


def _unwrap_all(
    run: Run,
    name: str,
    samples: list[Sample],
    rows: range,
    locator: Locator,
    spoil_seed: int | None,
) -> Strips:
    def to_record(row: int) -> tuple[int, np.ndarray | int, np.ndarray | int]:
        sample, image = samples[row], read_gray(samples[row].path)
        try:
            if spoil_seed is not None:
                radius = locate(Pyramid(image), locator).boundaries.iris.radius
                image = spoil(np.random.default_rng([spoil_seed, row]), image, radius)
            return _eye_number(sample), *_unwrap(image, sample.mask, locator)
        except CaptureRejected:
            return NOT_FOUND, 0, 0

    def write(path: Path) -> None:
        records = np.lib.format.open_memmap(path, "w+", RECORD, (len(rows),))
        for place, record in enumerate(run.track(map_images(to_record, rows), len(rows), name)):
            records[place] = record
        records.flush()

    return Strips(run.cached(f"{name}.npy", write))


def _eye_number(sample: Sample) -> int:
    """The same in every camera that shows this eye."""
    return int.from_bytes(hashlib.sha256(repr(sample.identity).encode()).digest()[:7], "big")


def _unwrap(
    image: np.ndarray, mask_path: Path | None, locator: Locator
) -> tuple[np.ndarray, np.ndarray]:
    frame = Pyramid(image)
    sighting = locate(frame, locator)
    mask = read_mask(mask_path, image.shape) if mask_path else predicted_mask(sighting, image.shape)
    mask = unwrap_mask(mask, sighting.boundaries, MASK_SHAPE)
    return unwrap(frame, sighting.boundaries, STRIP_SHAPE), mask

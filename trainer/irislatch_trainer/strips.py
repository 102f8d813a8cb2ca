"""Every training image, unwrapped once by the trained locator, as the device would."""

from pathlib import Path

import cv2
import numpy as np
import torch

from irislatch.errors import CaptureRejected
from irislatch.manifest import Sample
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import Locator, locate
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points, unwrap
from irislatch_trainer.labels import as_locator, map_images, predicted_mask
from irislatch_trainer.networks import MASK_SHAPE, STRIP_SHAPE
from irislatch_trainer.run import Run

RECORD = np.dtype(
    [("eye", np.int32), ("strip", np.uint8, STRIP_SHAPE), ("mask", np.uint8, MASK_SHAPE)]
)
NOT_FOUND = -1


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


def unwrap_camera(run: Run, number: int, samples: list[Sample], network: torch.nn.Module) -> Strips:
    locator = as_locator(network, run.device)
    eyes = {identity: eye for eye, identity in enumerate(sorted({s.identity for s in samples}))}

    def write(path: Path) -> None:
        records = np.lib.format.open_memmap(path, "w+", RECORD, (len(samples),))
        records["eye"] = NOT_FOUND
        unwrapped = map_images(lambda sample: _unwrap(sample, locator), samples)
        for row, pair in enumerate(run.track(unwrapped, len(samples), f"unwrap camera {number}")):
            if pair:
                records[row] = eyes[samples[row].identity], *pair
        records.flush()

    return Strips(run.cached(f"strips-{number}.npy", write))


def _unwrap(sample: Sample, locator: Locator) -> tuple[np.ndarray, np.ndarray] | None:
    image = read_gray(sample.path)
    frame = Pyramid(image)
    try:
        sighting = locate(frame, locator)
    except CaptureRejected:
        return None
    mask = (
        read_mask(sample.mask, image.shape)
        if sample.mask
        else predicted_mask(sighting, image.shape)
    )
    mask = cv2.remap(mask, *strip_points(sighting.boundaries, MASK_SHAPE), cv2.INTER_LINEAR)
    return unwrap(frame, sighting.boundaries, STRIP_SHAPE), mask

"""The same eyes as a poorer camera would see them: small, soft, flat and noisy.

Strangers look more alike through such a camera, so training and calibration both need one.
"""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from irislatch.core.errors import CaptureRejected
from irislatch.datasets.manifest import Sample, read_manifest, write_manifest
from irislatch.vision.images import read_gray
from irislatch.vision.locate import Locator
from irislatch_trainer.augment.optics import log_uniform
from irislatch_trainer.data.labels import labeled_eye, map_images
from irislatch_trainer.loop.run import Run

RADII = 42, 64  # of the iris, in pixels
SHOTS_PER_EYE = 5
# In iris radii from its center, so that a face stays out of the run.
KEPT_SIDEWAYS = 2.0
KEPT_UPRIGHT = 1.6


def distant_camera(
    run: Run, name: str, samples: Sequence[Sample], locator: Locator, eyes: int
) -> list[Sample]:
    """A few pictures each of at most `eyes` eyes, in the run's `name`.csv."""
    by_eye: dict[tuple[str, str], list[Sample]] = {}
    for index in np.random.default_rng(run.seed).permutation(len(samples)):
        by_eye.setdefault(samples[index].identity, []).append(samples[index])
    chosen = [each for shots in list(by_eye.values())[:eyes] for each in shots[:SHOTS_PER_EYE]]

    def copy(index: int) -> Sample | None:
        image = read_gray(chosen[index].path)
        path = run.folder / name / f"{index}.png"
        try:
            iris = labeled_eye(image, chosen[index], locator).boundaries.iris
        except CaptureRejected:
            return None
        rng = np.random.default_rng([run.seed, index])
        distant = seen_from_afar(rng, image[iris.window(KEPT_SIDEWAYS, KEPT_UPRIGHT)], iris.radius)
        Image.fromarray(distant).save(path)
        return replace(chosen[index], path=path, mask=None, boundaries=None)

    def write(path: Path) -> None:
        (run.folder / name).mkdir(exist_ok=True)
        copies = run.track(map_images(copy, range(len(chosen))), len(chosen), name)
        write_manifest(path, filter(None, copies))

    return read_manifest(run.cached(f"{name}.csv", write), "train", may_be_empty=True)


def seen_from_afar(rng: Generator, frame: np.ndarray, iris_radius: float) -> np.ndarray:
    scale = min(rng.uniform(*RADII) / iris_radius, 1)
    small = cv2.resize(frame.astype(np.float32), None, None, scale, scale, cv2.INTER_AREA)
    soft = cv2.GaussianBlur(small, (0, 0), rng.uniform(0.3, 1.1), sigmaY=rng.uniform(0.3, 1.1))
    flat = rng.uniform(0, 25) + rng.uniform(0.5, 1) * soft
    noisy = flat + log_uniform(rng, 0.4, 2) * rng.standard_normal(flat.shape, dtype=np.float32)
    picture = Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=int(rng.integers(85, 101)))
    return read_gray(file.getvalue())

"""Batches for the networks that look at an iris with its surroundings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.vision.maps import shrink, to_levels
from irislatch.vision.surround import IRIS_SHAPE, split_detail, surround_points
from irislatch_trainer.data.strips import Strips, mix_cameras

# From a record, and another of the same camera, to a network's inputs and then its targets.
MakeExample = Callable[[Generator, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


@dataclass
class SurroundBatches:
    cameras: list[Strips]
    make_example: MakeExample

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        examples = [
            self.make_example(rng, record, other)
            for camera, count in mix_cameras(rng, self.cameras, size)
            for record, other in camera.records[rng.choice(camera.found, (count, 2))]
        ]
        return tuple(np.array(part, np.float32)[:, None] for part in zip(*examples, strict=True))


class Unpacked(NamedTuple):
    image: np.ndarray
    visible: np.ndarray  # over the iris's rows alone
    dilation: float
    x: np.ndarray  # where each pixel lay, in iris radii from the center
    y: np.ndarray


def unpack(record: np.ndarray) -> Unpacked:
    dilation = float(record["dilation"])
    x, y = surround_points(Boundaries(Ellipse(0, 0, dilation), Ellipse(0, 0, 1)))
    visible = shrink(to_levels(record["mask"]), IRIS_SHAPE)
    return Unpacked(to_levels(record["surround"]), visible, dilation, x, y)


def as_inputs(image: np.ndarray, in_frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return split_detail((255 * image).round().clip(1, 255).astype(np.uint8) * in_frame)

"""Things in front of an eye that are no lid: hair, a finger, a frame, the edge of a hood."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.unwrap import OFF_FRAME
from irislatch_trainer.augment.optics import log_uniform


class Cover(NamedTuple):
    opacity: np.ndarray
    brightness: np.ndarray  # relative to the iris

    @classmethod
    def random(cls, rng: Generator, x: np.ndarray, y: np.ndarray) -> "Cover":
        """All past a straight edge, or a band along it, at points in iris radii from the center."""
        facing = rng.normal(0, 0.3) if rng.random() < 0.35 else rng.uniform(0, 2 * np.pi)
        depth = x * np.sin(facing) - y * np.cos(facing) - rng.uniform(-0.05, 0.75)
        if rng.random() < 0.3:
            depth = np.minimum(depth, rng.uniform(0.1, 0.5) - depth)
        opacity = np.clip(0.5 + depth / log_uniform(rng, 0.015, 0.12), 0, 1)
        shading = log_uniform(rng, 0.002, 0.08) * smooth_noise(rng, (3, 12), x.shape)
        level = log_uniform(rng, 0.08, 3) if rng.random() < 0.5 else rng.uniform(0.4, 1.5)
        return cls(opacity.astype(np.float32), level * (1 + shading))

    def over(self, strip: np.ndarray, tone: float) -> np.ndarray:
        color = (self.brightness * tone).clip(1 / 255, 1)
        return strip + (color - strip) * self.opacity * (strip > OFF_FRAME)

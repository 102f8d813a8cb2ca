"""Sample a frame at any scale without aliasing."""

import math

import cv2
import numpy as np


class Pyramid:
    """A frame and its halvings, made when first needed."""

    def __init__(self, image: np.ndarray) -> None:
        self.height, self.width = image.shape
        self._levels = [image]

    def sample(self, x: np.ndarray, y: np.ndarray, spacing: float, outside: float) -> np.ndarray:
        """The frame at the points (x, y), which lie about `spacing` pixels apart."""
        level = max(0, math.floor(math.log2(spacing) + 0.25))
        while len(self._levels) <= level:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        shrink = np.float32(0.5**level)
        return cv2.remap(
            self._levels[level], x * shrink, y * shrink, cv2.INTER_LINEAR, borderValue=(outside,)
        )

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= 0) & (x <= self.width - 1) & (y >= 0) & (y <= self.height - 1)

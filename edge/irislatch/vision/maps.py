"""Conversions that the runtime and the trainer must make alike."""

import cv2
import numpy as np


def to_levels(pixels: np.ndarray) -> np.ndarray:
    """8-bit pixels as float32 from 0 to 1, which is how the networks take a strip."""
    return pixels * np.float32(1 / 255)


def shrink(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Average down to (rows, columns)."""
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)

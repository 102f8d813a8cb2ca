"""Faults of light, optics and glasses, which carry the networks to cameras they never saw.

Images are float32, from 0 to 1.
"""

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import pixel_grid
from irislatch.vision.maps import to_levels

BRIGHTEST_MEAN = 0.75  # past this, clipping would erase what the labels still show


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def glints(rng: Generator, shape: tuple[int, ...], count: int, largest: float) -> np.ndarray:
    """The opacity of a few soft, bright ellipses."""
    layer = np.zeros(shape, np.uint8)
    for _ in range(count):
        center = (int(rng.integers(shape[1])), int(rng.integers(shape[0])))
        size = log_uniform(rng, 1, largest)
        axes = (round(size), round(size * rng.uniform(0.6, 1.6)))
        cv2.ellipse(layer, center, axes, rng.uniform(0, 180), 0, 360, (255,), -1)
    return soften(layer, rng.uniform(0.4, 1.5))


def strokes(
    rng: Generator, shape: tuple[int, ...], count: int, length: float, thickness: int
) -> np.ndarray:
    """The opacity of a tuft of nearly parallel lines: lashes, hair or the rim of glasses."""
    layer = np.zeros(shape, np.uint8)
    middle = rng.uniform(0, shape[::-1])
    heading = rng.uniform(0, np.pi)
    for _ in range(count):
        center = rng.normal(middle, length / 3)
        angle = rng.normal(heading, 0.25)
        half = np.array([np.cos(angle), np.sin(angle)]) * length * rng.uniform(0.3, 1)
        start, end = np.array([center - half, center + half], int).tolist()
        cv2.line(layer, start, end, (255,), thickness, cv2.LINE_AA)
    return soften(layer, rng.uniform(0.4, 1.2))


def soften(layer: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(to_levels(layer), (0, 0), sigma)


def relight(
    rng: Generator,
    image: np.ndarray,
    strength: float,
    places: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Change the gamma, the exposure and the direction of the light.

    `places` says where the pixels lie in the frame, from -0.5 to 0.5, if not as in the image.
    """
    height, width = image.shape
    x, y = pixel_grid(width, height)
    x, y = places or (x / width - 0.5, y / height - 0.5)
    right, down = rng.normal(0, 0.5 * strength, 2).tolist()
    light = np.exp(right * x) * np.exp(down * y)
    gamma, exposure = np.exp(rng.normal(0, (0.35 * strength, 0.25 * strength))).tolist()
    lit = cv2.pow(image.clip(1e-3, None), gamma) * light
    return lit * min(exposure, BRIGHTEST_MEAN / float(lit.mean()))


def degrade(rng: Generator, image: np.ndarray, blur: float, noise: float) -> np.ndarray:
    """Defocus by up to `blur` pixels or sharpen, add up to `noise`, and clip as a sensor does."""
    kind = rng.random()
    if kind < 0.6:
        sigma = log_uniform(rng, 0.4, blur)
        soft = cv2.GaussianBlur(image, (0, 0), sigma, sigmaY=sigma * rng.uniform(0.6, 1.6))
        image = soft if kind < 0.45 else image + rng.uniform(0.5, 2.5) * (image - soft)
    grain: np.ndarray = rng.standard_normal(image.shape, dtype=np.float32)
    if rng.random() < 0.5:
        grain = 2 * cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.6, 1.4))
    return (image + grain * (log_uniform(rng, noise / 20, noise) * image.mean())).clip(1 / 255, 1)


def spoil(rng: Generator, frame: np.ndarray, iris_radius: float) -> np.ndarray:
    """An 8-bit frame, far out of focus or smeared by motion."""
    sigma = log_uniform(rng, 0.022, 0.1) * iris_radius
    kind = rng.random()
    if kind < 0.5:
        blurred = cv2.GaussianBlur(frame.astype(np.float32), (0, 0), sigma)
    else:
        reach = round((2 if kind < 0.75 else 3) * sigma) + 1
        stretch = 1 if kind < 0.75 else rng.uniform(0, 0.3)
        kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
        axes = (reach, round(reach * stretch))
        cv2.ellipse(kernel, (reach, reach), axes, rng.uniform(0, 180), 0, 360, (1,), -1)
        blurred = cv2.filter2D(frame, cv2.CV_32F, kernel / kernel.sum())
    grain = rng.standard_normal(frame.shape, dtype=np.float32) * rng.uniform(0, 1.5)
    return (blurred + grain).round().clip(0, 255).astype(np.uint8)

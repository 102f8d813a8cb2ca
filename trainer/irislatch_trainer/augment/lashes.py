"""Long lashes that hang over the iris, as they do in narrow eyes."""

import cv2
import numpy as np
from numpy.random import Generator

from irislatch_trainer.augment.optics import log_uniform, soften

SUBPIXEL_BITS = 4
ALONG = np.linspace(0, 1, 5)[:, None]
CANVAS = 192  # the side of the picture that lashes are drawn on, in pixels
CANVAS_RADIUS = 80  # of its iris


def lashes_at(rng: Generator, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The opacity of lashes and of their low lid, at points in iris radii from the center."""
    top = rng.uniform(-0.7, -0.05)
    arch = rng.uniform(0.05, 0.25)
    slope = rng.normal(0, 0.08)

    def edge(across: np.ndarray) -> np.ndarray:
        return top + across * (slope + arch * across)

    middle = CANVAS / 2
    lid = middle + CANVAS_RADIUS * edge((np.arange(CANVAS) - middle) / CANVAS_RADIUS)
    canvas = hanging_lashes(rng, lid, CANVAS, CANVAS_RADIUS)
    lashes = cv2.remap(
        canvas, middle + CANVAS_RADIUS * x, middle + CANVAS_RADIUS * y, cv2.INTER_LINEAR
    )
    below = y - edge(x)
    shadow = rng.uniform(0, 0.6) * np.exp(-np.abs(below) / rng.uniform(0.04, 0.25))
    return 1 - (1 - lashes) * (1 - shadow), np.clip(0.5 - below / 0.03, 0, 1)


def hanging_lashes(rng: Generator, lid: np.ndarray, rows: int, radius: float) -> np.ndarray:
    """Their opacity. `lid` is the row of the upper lid's edge in each column of the picture."""
    columns = len(lid)
    count = round(log_uniform(rng, 8, 45) * columns / radius)
    tufts = rng.uniform(0, columns - 1, max(count // int(rng.integers(1, 6)), 1))
    tips = rng.choice(tufts, count)
    roots = (tips + rng.normal(0, 0.05 * radius, count)).clip(0, columns - 1)
    lengths = rng.uniform(0.25, 1.0) * radius * rng.uniform(0.3, 1, count)
    lean = rng.normal(0, 0.25) + rng.uniform(0, 0.4) * (roots - columns / 2) / radius
    sway = lengths * (lean + rng.normal(0, 0.12, count)) + tips - roots
    x = roots + sway * ALONG * (0.6 + 0.4 * ALONG)
    y = lid[roots.astype(int)] - 0.05 * radius + lengths * ALONG
    lines = (np.stack([x.T, y.T], axis=-1) * 2**SUBPIXEL_BITS).astype(np.int32, order="C")
    layers = np.zeros((2, rows, columns), np.uint8)  # two, so that crossing lashes are darker
    for layer, half in zip(layers, (lines[::2], lines[1::2]), strict=True):
        cv2.polylines(layer, list(half), False, (255,), 1, cv2.LINE_AA, SUBPIXEL_BITS)
    sigma = max(0.3, radius * log_uniform(rng, 0.005, 0.02))
    darkness = rng.uniform(0.3, 0.75)
    return 1 - (1 - darkness * soften(layers[0], sigma)) * (1 - darkness * soften(layers[1], sigma))

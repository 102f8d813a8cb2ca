"""Contact lenses over a surround: clear ones, and those printed with a pattern.

A patterned lens has a clear middle, and up to four inks around it, each laid down as dots or
strokes. In infrared an ink may be darker or lighter than the iris, whatever its color.
"""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.surround import IRIS_ROWS, ROWS
from irislatch_trainer.augment.foreign_detail import iris_tone
from irislatch_trainer.augment.optics import log_uniform

RADIUS = 112  # of the printed ring on the canvas, in pixels
CANVAS = 240
DESIGN_SHAPE = (56, 384)  # rows run from the lens's center to the canvas's edge
DESIGN_REACH = (np.arange(DESIGN_SHAPE[0], dtype=np.float32)[:, None] + 0.5) * (
    CANVAS / 2 / RADIUS / DESIGN_SHAPE[0]
)


def with_patterned_lens(
    rng: Generator, image: np.ndarray, visible: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    tone = iris_tone(image, visible)
    opacity, ink = _printed(rng)
    right, down = rng.normal(0, 0.03, 2).tolist()
    scale = RADIUS / rng.uniform(0.95, 1.07)
    places = CANVAS / 2 + scale * (x - right), CANVAS / 2 + scale * (y - down)
    sigma = log_uniform(rng, 0.6, 1.8)
    opacity, ink = (
        cv2.remap(cv2.GaussianBlur(layer, (0, 0), sigma), *places, cv2.INTER_LINEAR)
        for layer in (opacity, ink)
    )
    # Lashes and glints are in front of the lens, and the sensor's noise is over all.
    in_view = _between_lids(visible) * np.clip((2.2 - image / tone) * 2, 0, 1)
    in_view[IRIS_ROWS] *= np.clip((image[IRIS_ROWS] / tone - 0.35) * 4, 0, 1)
    light = np.full_like(image, tone)
    light += cv2.blur((image[IRIS_ROWS] - tone) * visible, (61, 1)).mean(0)
    behind = cv2.GaussianBlur(image, (3, 3), 0.7)
    return image + in_view * (ink * light - opacity * behind)


def with_clear_lens(
    rng: Generator, image: np.ndarray, visible: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Only its edge shows: on the white of the eye if it is soft, and on the iris if it is hard."""
    is_hard = rng.random() < 0.3
    radius = rng.uniform(0.72, 0.88) if is_hard else rng.uniform(1.1, 1.3)
    right, down = rng.normal(0, 0.09 if is_hard else 0.04, 2).tolist()
    past = (cv2.magnitude(x - right, y - down) - radius) / log_uniform(rng, 0.012, 0.035)
    line = np.exp(-(past**2)) * (rng.uniform(-0.25, 0.1) + rng.uniform(-0.15, 0.15) * past)
    return image * (1 + line * _between_lids(visible))


def _between_lids(visible: np.ndarray) -> np.ndarray:
    """The iris's mask, carried on into the pupil and over the white of the eye."""
    inside = cv2.dilate(visible, np.ones((3, 3), np.uint8))
    inside[:4], inside[-4:] = inside[4], inside[-5]
    padded = np.pad(inside, ((IRIS_ROWS.start, ROWS - IRIS_ROWS.stop), (0, 0)), mode="edge")
    return cv2.blur(padded, (5, 3))


def _printed(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """On the canvas: how much the inks hide, and their gray, relative to the iris's, times that."""
    clear_middle = rng.uniform(0.4, 0.66)
    bands = [(clear_middle, 1.0, _some_gray(rng))]
    if rng.random() < 0.35:  # a second shade
        bands.append((clear_middle + rng.uniform(0, 0.15), 1.0, _some_gray(rng)))
    if rng.random() < 0.35:  # a burst around the pupil
        bands.append((clear_middle, clear_middle + rng.uniform(0.1, 0.25), _some_gray(rng)))
    if rng.random() < 0.55:  # a dark rim
        bands.append((rng.uniform(0.72, 0.92), 1.0, rng.uniform(0.15, 0.75)))
    opacity = np.zeros((CANVAS, CANVAS), np.float32)
    ink = np.zeros_like(opacity)
    screen = _dot_screen(rng)
    for inner, outer, gray in bands:
        density = cv2.remap(_density(rng, inner, outer), *_design_points(), cv2.INTER_LINEAR)
        layer = np.clip(0.5 + 5 * (density - screen), 0, 1) * (density > 0.02)
        layer *= rng.uniform(0.3, 1)
        opacity += (1 - opacity) * layer
        ink += (gray - ink) * layer
        screen = cv2.flip(screen, int(rng.integers(-1, 2)))
    return opacity, ink


def _some_gray(rng: Generator) -> float:
    return rng.uniform(0.2, 0.8) if rng.random() < 0.5 else rng.uniform(1.15, 2)


def _density(rng: Generator, inner: float, outer: float) -> np.ndarray:
    """The share of each place that one ink covers: a ring with ragged edges, spokes or blots."""

    def noise(most_rows: int, most_columns: int) -> np.ndarray:
        rows = round(log_uniform(rng, 1, most_rows))
        return smooth_noise(rng, (rows, round(log_uniform(rng, 24, most_columns))), DESIGN_SHAPE)

    spikes = noise(1, 160)
    from_inner = DESIGN_REACH - inner - log_uniform(rng, 0.005, 0.07) * spikes
    to_outer = outer - DESIGN_REACH + (0.05 * spikes[:, ::-1] if outer < 1 else 0)
    ring = np.clip(from_inner / log_uniform(rng, 0.02, 0.3), 0, 1) * np.clip(to_outer / 0.03, 0, 1)
    if rng.random() < 0.5:  # made to look like an iris's fibers
        cells = int(rng.integers(3, 12)), int(rng.integers(80, 240))
        figure = rng.uniform(0.15, 0.5) * smooth_noise(rng, cells, DESIGN_SHAPE)
    else:
        figure = log_uniform(rng, 0.03, 0.5) * noise(24, 200)
    return ring * (rng.uniform(0.25, 0.8) + figure)


def _dot_screen(rng: Generator) -> np.ndarray:
    """From 0 to 1. Ink lies wherever its density is above this."""
    pitch = log_uniform(rng, 2.6, float(rng.choice([5, 8])))
    kind = rng.random()
    if kind < 0.12:  # solid strokes
        return np.full((CANVAS, CANVAS), 0.5, np.float32)
    if kind < 0.45:  # scattered dots
        cells = rng.random((round(1.6 * CANVAS / pitch),) * 2, dtype=np.float32)
        return cv2.resize(cells, (CANVAS, CANVAS), interpolation=cv2.INTER_CUBIC)
    column, row = _design_points()
    if kind < 0.58:  # dots in circles
        along = column * (round(5 * RADIUS / pitch) / DESIGN_SHAPE[1])
        across = row * (CANVAS / 2 / DESIGN_SHAPE[0] / pitch)
    else:
        down, right = np.indices((CANVAS, CANVAS), np.float32) / pitch
        angle = rng.uniform(0, np.pi)
        other = angle + rng.choice([np.pi / 2, np.pi / 3])
        along = right * float(np.cos(angle)) + down * float(np.sin(angle))
        across = right * float(np.cos(other)) + down * float(np.sin(other))
    dots = 0.5 + 0.25 * (np.cos(2 * np.pi * along) + np.cos(2 * np.pi * across))
    flaws = rng.standard_normal((CANVAS // 2,) * 2, dtype=np.float32) * rng.uniform(0, 0.2)
    return dots + cv2.resize(flaws, (CANVAS, CANVAS))


@cache
def _design_points() -> tuple[np.ndarray, np.ndarray]:
    """The column and the row of a design under each pixel of the canvas."""
    down, right = np.indices((CANVAS, CANVAS), np.float32) - CANVAS / 2
    reach, angle = cv2.cartToPolar(right, down)
    rows, columns = DESIGN_SHAPE
    return angle * ((columns - 1) / (2 * np.pi)), reach * (rows / (CANVAS / 2)) - 0.5

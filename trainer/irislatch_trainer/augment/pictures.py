"""An eye as a print or a screen shows it to the camera."""

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import Ellipse, pixel_grid
from irislatch_trainer.augment.optics import log_uniform


def as_picture(rng: Generator, frame: np.ndarray, radius: float, dilation: float) -> np.ndarray:
    """`frame` is square, from 0 to 1, with an iris of this radius in its middle."""
    side = len(frame)
    source = cv2.GaussianBlur(frame, (0, 0), log_uniform(rng, 0.4, 2.6))
    white = float(np.quantile(source[::4, ::4], 0.97)) * rng.uniform(1, 1.7)
    tones = cv2.pow((source / white).clip(0, 1), log_uniform(rng, 0.5, 1.4))
    has_hole = rng.random() < 0.3
    shown = _on_screen(rng, tones) if rng.random() < 0.2 else _on_paper(rng, tones, has_hole)
    if has_hole:
        shown = _with_hole(rng, shown, Ellipse(side / 2, side / 2, dilation * radius))
    return shown * rng.uniform(0.45, 1)


def _on_paper(rng: Generator, tones: np.ndarray, has_hole: bool) -> np.ndarray:
    side = len(tones)
    x, y = pixel_grid(side, side)
    if rng.random() < 0.65:  # a drum or a print head leaves streaks
        depth = log_uniform(rng, 0.003, 0.025)
        tones = tones + depth * (_streaks(rng, side) + rng.random() * _streaks(rng, side).T)
    if rng.random() < 0.55:  # a laser printer's halftone
        angle = rng.choice([np.pi / 4, rng.uniform(0, np.pi)])
        turns = 2 * np.pi / log_uniform(rng, 2.2, 7)
        cos, sin = turns * float(np.cos(angle)), turns * float(np.sin(angle))
        screen = np.cos(cos * x + sin * y)
        if rng.random() < 0.8:
            screen = (screen + np.cos(cos * y - sin * x)) / 2
        screen = 0.5 + 0.5 * screen
    else:  # an inkjet's scattered drops
        screen = 0.5 + 0.3 * _grain(rng, side, log_uniform(rng, 1, 2))
    dotted = np.clip(0.5 + 4 * (tones - screen), 0, 1)
    # Dots finer than the camera's pixels show only faintly. With a black pupil, they alone tell.
    tones = tones + log_uniform(rng, 0.12 if has_hole else 0.02, 1) * (dotted - tones)
    black = rng.uniform(0.06, 0.55)  # toner is dark in infrared, and dye is not
    fibers = log_uniform(rng, 0.004, 0.03) * _grain(rng, side, log_uniform(rng, 1.2, 4))
    paper = (black + (1 - black) * tones) * (1 + fibers)
    return cv2.GaussianBlur(paper, (0, 0), log_uniform(rng, 0.4, 1.1))


def _on_screen(rng: Generator, tones: np.ndarray) -> np.ndarray:
    """Pixels with dark gaps. Those too fine for the camera beat against its own."""
    side = len(tones)
    pitch = log_uniform(rng, 1.15, 5)
    count = round(side / pitch)
    coarse = cv2.resize(tones, (count, count), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:  # electronic paper has 16 grays
        coarse = np.round(coarse * 15) / 15
    tones = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_NEAREST)
    x, y = pixel_grid(side, side)
    tilt = rng.normal(0, 0.08)
    turns = 2 * np.pi / pitch
    gaps = np.cos(turns * (x + tilt * y)) + rng.uniform(0.2, 1) * np.cos(turns * (y - tilt * x))
    black = rng.uniform(0.08, 0.4)
    return (black + (1 - black) * tones) * (1 + log_uniform(rng, 0.04, 0.3) * gaps)


def _with_hole(rng: Generator, picture: np.ndarray, pupil: Ellipse) -> np.ndarray:
    """Cut by hand, with a real pupil behind it."""
    right, down, wide, slant = rng.normal(0, 0.04, 4).tolist()
    radius = pupil.radius * rng.uniform(0.75, 1.1)
    hole = Ellipse(pupil.x + right * radius, pupil.y + down * radius, radius, wide, slant)
    x, y = pixel_grid(len(picture), len(picture))
    x = x + rng.uniform(0, 1) * _grain(rng, len(picture), 12)
    if rng.random() < 0.4:  # the cut edge catches the light
        edge = hole._replace(x=hole.x + rng.normal(0, 1), radius=radius + rng.uniform(0.5, 2))
        picture = picture + (rng.uniform(0.4, 1) - picture) * edge.cover(x, y)
    return picture + (rng.uniform(0.01, 0.12) - picture) * hole.cover(x, y, 1.5)


def _grain(rng: Generator, side: int, size: float) -> np.ndarray:
    cells = rng.standard_normal((round(side / size),) * 2, dtype=np.float32)
    return cv2.resize(cells, (side, side))


def _streaks(rng: Generator, side: int) -> np.ndarray:
    cells = rng.standard_normal((1, round(side / log_uniform(rng, 1.5, 8))), dtype=np.float32)
    return cv2.resize(cells, (side, 1))

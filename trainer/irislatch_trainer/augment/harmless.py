"""All that may differ in an innocent surround, so that the checks learn to let it pass."""

from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.synthetic.texture import iris_texture, smooth_noise
from irislatch.vision.maps import shrink
from irislatch.vision.surround import COLUMNS, IRIS_ROWS, IRIS_SHAPE, SURROUND_SHAPE
from irislatch_trainer.augment.foreign_detail import iris_tone
from irislatch_trainer.augment.lashes import lashes_at
from irislatch_trainer.augment.optics import degrade, glints, log_uniform, relight


def vary_iris(rng: Generator, image: np.ndarray, visible: np.ndarray) -> np.ndarray:
    image = image.copy()
    if rng.random() < 0.25:  # a light iris has deep crypts, and a dark one almost none
        iris = image[IRIS_ROWS]
        detail = (iris - cv2.blur(iris, (25, 5))) * cv2.blur(visible**4, (9, 9))
        iris += (log_uniform(rng, 0.6, 4) - 1) * detail
    if rng.random() < 0.15:  # many irises have another shade inside the collarette
        edge = rng.uniform(8, 22) + 2 * smooth_noise(rng, (1, 40), IRIS_SHAPE)
        inside = np.clip((edge - np.arange(IRIS_SHAPE[0])[:, None]) / rng.uniform(1, 5), 0, 1)
        image[IRIS_ROWS] *= 1 + rng.uniform(-0.35, 0.2) * inside * visible
    if rng.random() < 0.25:  # any pattern may be an iris's own, if it keeps to the iris
        cells = round(log_uniform(rng, 4, 20)), round(log_uniform(rng, 24, 128))
        pattern = smooth_noise(rng, cells, IRIS_SHAPE)
        if rng.random() < 0.3:
            pattern = -2 * (pattern - 1).clip(0)  # spots
        image[IRIS_ROWS] *= 1 + log_uniform(rng, 0.008, 0.07) * pattern * visible**2
    return image


def as_light_iris(rng: Generator, image: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """With the fibers, crypts, freckles and dark rim that few training eyes have."""
    relief = log_uniform(rng, 0.4, 1.8) * (shrink(iris_texture(rng), IRIS_SHAPE) - 1)
    fibers = smooth_noise(rng, (int(rng.integers(2, 8)), int(rng.integers(90, 260))), IRIS_SHAPE)
    freckles = (smooth_noise(rng, (9, 60), IRIS_SHAPE) - rng.uniform(1.5, 3)).clip(0, 1)
    outward = np.linspace(0, 1, IRIS_SHAPE[0], dtype=np.float32)[:, None]
    rim = rng.uniform(-0.15, 0.35) * outward ** rng.uniform(4, 12)
    change = relief + rng.uniform(0, 0.06) * fibers
    change *= 1 - rng.uniform(0.5, 0.95) * outward  # a real iris is richest near the pupil
    change += rng.uniform(-0.5, 0.3) * freckles - rim
    change = cv2.GaussianBlur(change, (0, 0), rng.uniform(0.4, 1.1))
    image = image.copy()
    image[IRIS_ROWS] *= 1 + change.clip(-0.7, 0.7) * visible**2
    return image


def with_spots_and_furrows(rng: Generator, image: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The outer part of an iris may have pale knots of tissue, dark pits, and folds in arcs."""
    outward = np.linspace(0, 1, IRIS_SHAPE[0], dtype=np.float32)[:, None]
    zone = np.exp(-(((outward - rng.uniform(0.35, 0.8)) / rng.uniform(0.12, 0.5)) ** 2))
    cells = int(rng.integers(5, 14)), int(rng.integers(36, 110))
    spots = (smooth_noise(rng, cells, IRIS_SHAPE) - rng.uniform(-0.5, 1.2)).clip(0, 2)
    folds = (smooth_noise(rng, (20, 10), IRIS_SHAPE) - 1).clip(0, 1)
    change = rng.uniform(-0.15, 0.25) * spots + rng.uniform(-0.1, 0.1) * folds
    image = image.copy()
    image[IRIS_ROWS] *= 1 + change * zone * visible**2
    return image


def exposed_for_the_iris(rng: Generator, image: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """So bright that the skin and the white of the eye may burn out."""
    gain = max(rng.uniform(0.5, 0.9) / iris_tone(image, visible), 1)
    return (gain * image).clip(0, 1) ** log_uniform(rng, 0.8, 1.6)


def vary_light(rng: Generator, image: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if rng.random() < 0.15:
        image = image * (1 - lashes_at(rng, x, y)[0])
    if rng.random() < 0.15:
        image = image + rng.uniform(0.3, 1.2) * glints(
            rng, SURROUND_SHAPE, int(rng.integers(1, 5)), 9
        )
    image = relight(rng, image, 0.6, (x / 3, y / 3))
    if rng.random() < 0.5:
        image = degrade(rng, image, blur=1.8, noise=0.035)
    if rng.random() < 0.1:
        image = image * log_uniform(rng, 0.2, 1)
    return image


def badly_outlined(
    rng: Generator, image: np.ndarray, visible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As when circles are laid on an eye that looks aside."""
    rows, columns = np.indices(SURROUND_SHAPE, np.float32)
    twice_around = np.sin(columns * (4 * np.pi / COLUMNS) + rng.uniform(0, 2 * np.pi))
    outward = rng.uniform(0, 7) * twice_around * (0.4 + rows / IRIS_ROWS.stop)
    rows = (rows + outward + smooth_noise(rng, (2, 5), SURROUND_SHAPE)).astype(np.float32)
    warp = partial(cv2.remap, interpolation=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    iris_rows = rows[IRIS_ROWS] - IRIS_ROWS.start
    return warp(image, columns, rows), warp(visible, columns[IRIS_ROWS], iris_rows)

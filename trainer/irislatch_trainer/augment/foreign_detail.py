"""Lays a pattern or another eye over a surround, and says how plainly it shows."""

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.vision.maps import shrink, to_levels
from irislatch.vision.surround import COLUMNS, IRIS_ROWS
from irislatch_trainer.augment.optics import log_uniform
from irislatch_trainer.augment.overlays import Overlay, band
from irislatch_trainer.augment.rephotograph import surround_at

MAP_SHAPE = (5, COLUMNS // 8)  # of the guard's maps, over the iris alone
FINE_WEIGHT = 0.2  # FeatNet also sees what is finer than its code, though less
WIDEST = (23, 11)  # a coarse pattern counts for more, as it need not lie alike to match


def double_exposure(
    rng: Generator, image: np.ndarray, other: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, float]:
    """Another eye in nearly the same place, and how plainly it is there."""
    right, down = rng.normal(0, log_uniform(rng, 0.01, 0.15), 2).tolist()
    scale = float(np.exp(rng.normal(0, 0.07)))
    share = rng.uniform(0.22, 0.7)
    places = scale * (x - right), scale * (y - down)
    ghost = surround_at(to_levels(other["surround"]), float(other["dilation"]), *places)
    mixed = np.where(ghost > 0.5 / 255, (1 - share) * image + share * ghost, image)
    return mixed, float(np.interp(share, (0.15, 0.33), (0, 1)))


def overlaid(
    rng: Generator, image: np.ndarray, visible: np.ndarray, overlay: Overlay
) -> tuple[np.ndarray, np.ndarray]:
    """The image under it, and its share of the detail at each place of the iris."""
    spread = own_detail(image, visible)
    strength = spread * log_uniform(rng, 0.25, float(rng.choice([2.5, 15], p=[0.6, 0.4])))
    shown = (image + overlay.change(image, iris_tone(image, visible), strength)).clip(0, 1)
    return shown, foreign_share(shown - image.clip(0, 1), spread)


def own_detail(image: np.ndarray, visible: np.ndarray) -> float:
    """The spread of the iris's own pattern."""
    own = band(image)[IRIS_ROWS]
    own = np.abs(own - np.median(own[:, ::4], axis=1, keepdims=True))[visible > 0.9]
    return 1.5 * float(np.median(own[::3])) + 0.2 / 255 if len(own) else 0.02


def foreign_share(change: np.ndarray, own_spread: float) -> np.ndarray:
    energy = band(change, WIDEST) ** 2 + (FINE_WEIGHT * (change - cv2.blur(change, (3, 3)))) ** 2
    local = shrink(cv2.blur(energy, (13, 7))[IRIS_ROWS], MAP_SHAPE)
    return local / (local + own_spread**2)


def over_the_iris(share: np.ndarray, visible: np.ndarray) -> float:
    weight = shrink(visible, MAP_SHAPE)
    return float((share * weight).sum() / (weight.sum() + 1))


def iris_tone(image: np.ndarray, visible: np.ndarray) -> float:
    return float((image[IRIS_ROWS] * visible).sum() / (visible.sum() + 1)) + 0.01

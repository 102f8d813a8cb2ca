"""Batches for the guard: surrounds under overlays, covers and other eyes, some of them turned."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.maps import shrink, to_levels
from irislatch.vision.surround import (
    COLUMNS,
    IRIS_ROWS,
    SURROUND_SHAPE,
    split_detail,
    surround_points,
)
from irislatch_trainer.augment.covers import Cover
from irislatch_trainer.augment.lashes import lashes_at
from irislatch_trainer.augment.optics import degrade, glints, log_uniform, relight
from irislatch_trainer.augment.overlays import Overlay, band
from irislatch_trainer.augment.rephotograph import surround_at, through_cheap_camera
from irislatch_trainer.data.strips import Strips, mix_cameras

MAP_SHAPE = (5, COLUMNS // 8)  # of the guard's maps, over the iris alone
IRIS_SHAPE = (IRIS_ROWS.stop - IRIS_ROWS.start, COLUMNS)
ANGLES = (np.arange(MAP_SHAPE[1]) + 0.5) * (2 * np.pi / MAP_SHAPE[1])
FINE_WEIGHT = 0.2  # FeatNet also sees what is finer than its code, though less
WIDEST = (23, 11)  # a coarse pattern counts for more, as it need not lie alike to match
TURN_WEIGHT = 0.2
IMITATION_WEIGHT = 0.25
PLAIN_IMITATION = 0.25  # foreign share of a pattern that keeps to the iris


@dataclass
class GuardBatches:
    cameras: list[Strips]

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """The two inputs, and then what `guard_loss` takes."""
        examples = [
            _example(rng, record, other)
            for camera, count in mix_cameras(rng, self.cameras, size)
            for record, other in camera.records[rng.choice(camera.found, (count, 2))]
        ]
        return tuple(np.array(part, np.float32)[:, None] for part in zip(*examples, strict=True))


def guard_loss(
    maps: Tensor, foreign: Tensor, weight: Tensor, upward: Tensor, imitation: Tensor
) -> Tensor:
    """`weight` is that of each place's foreign share; `imitation` is of the whole iris."""
    logits, up, imitation_logits = maps.chunk(3, dim=1)
    entropy = functional.binary_cross_entropy_with_logits(logits, foreign, reduction="none")
    # Decisions go by the mean over the iris, so that must be right too.
    total = weight.sum((2, 3)) + 1
    found = (logits.sigmoid() * weight).sum((2, 3)) / total
    true = (foreign * weight).sum((2, 3)) / total
    mean_error = (torch.sqrt(found + 0.02) - torch.sqrt(true + 0.02)) ** 2
    turn_error = (up.mean(2, keepdim=True) - upward) ** 2
    imitation_error = functional.binary_cross_entropy_with_logits(
        imitation_logits.mean((2, 3)), imitation
    )
    foreign_error = (entropy * weight).mean() + mean_error.mean()
    return foreign_error + TURN_WEIGHT * turn_error.mean() + IMITATION_WEIGHT * imitation_error


def _example(rng: Generator, record: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    dilation = float(record["dilation"])
    x, y = surround_points(Boundaries(Ellipse(0, 0, dilation), Ellipse(0, 0, 1)))
    image = to_levels(record["surround"])
    visible = shrink(to_levels(record["mask"]), IRIS_SHAPE)
    in_frame = image > 0
    foreign = np.zeros(MAP_SHAPE, np.float32)
    imitation = 0.0
    kind = rng.random()
    is_imitation = kind > 0.84
    if kind > 0.92:
        image, imitation = _double_exposure(rng, image, other, x, y)
    image = _vary_harmlessly(rng, image, visible, x, y)
    if rng.random() < 0.2:
        image = through_cheap_camera(rng, image, dilation, x, y)
    if rng.random() < 0.2:
        image, visible = _badly_outlined(rng, image, visible)

    turn = int(rng.integers(COLUMNS)) if rng.random() < 0.25 else 0
    step = int(rng.choice([-1, 1]))  # a mirror keeps 12 o'clock where it is
    image = np.roll(image[:, ::step], turn, 1)
    visible = np.roll(visible[:, ::step], turn, 1)
    in_frame = np.roll(in_frame[:, ::step], turn, 1)
    upward = np.cos(ANGLES - 2 * np.pi * turn / COLUMNS)[None]

    weight = shrink(visible, MAP_SHAPE)
    if kind < 0.5:
        image, foreign = _overlaid(rng, image, visible, Overlay.random(rng, x, y))
    elif kind < 0.57:
        cover = Cover.random(rng, x, y)
        image = cover.over(image, _tone(image, visible))
        foreign = (2 * shrink(cover.opacity[IRIS_ROWS], MAP_SHAPE)).clip(0, 1)
    elif 0.84 < kind <= 0.92:
        image, share = _overlaid(rng, image, visible, Overlay.on_the_iris(rng, x, y))
        imitation = min(float((share * weight).sum() / (weight.sum() + 1)) / PLAIN_IMITATION, 1)
    if is_imitation:  # as a foreign share, it would make the guard doubt every rich iris a little
        weight = np.zeros_like(weight)
    surround = (255 * image).round().clip(1, 255).astype(np.uint8) * in_frame
    return (*split_detail(surround), foreign, weight, upward, np.array(imitation))


def _vary_harmlessly(
    rng: Generator, image: np.ndarray, visible: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """All that may differ in an innocent picture, so that the guard lets it pass."""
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


def _badly_outlined(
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


def _double_exposure(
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


def _overlaid(
    rng: Generator, image: np.ndarray, visible: np.ndarray, overlay: Overlay
) -> tuple[np.ndarray, np.ndarray]:
    """The image under it, and its share of the detail at each place of the iris."""
    own = band(image)[IRIS_ROWS]
    own = np.abs(own - np.median(own[:, ::4], axis=1, keepdims=True))[visible > 0.9]
    spread = 1.5 * float(np.median(own[::3])) + 0.2 / 255 if len(own) else 0.02
    strength = spread * log_uniform(rng, 0.25, rng.choice([2.5, 15], p=[0.6, 0.4]))
    shown = (image + overlay.change(image, _tone(image, visible), strength)).clip(0, 1)
    change = shown - image.clip(0, 1)
    energy = band(change, WIDEST) ** 2 + (FINE_WEIGHT * (change - cv2.blur(change, (3, 3)))) ** 2
    local = shrink(cv2.blur(energy, (13, 7))[IRIS_ROWS], MAP_SHAPE)
    return shown, local / (local + spread**2)


def _tone(image: np.ndarray, visible: np.ndarray) -> float:
    return float((image[IRIS_ROWS] * visible).sum() / (visible.sum() + 1)) + 0.01

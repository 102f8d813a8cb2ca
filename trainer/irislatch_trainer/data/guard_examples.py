"""Examples for the guard: surrounds under overlays, covers and other eyes, some of them turned."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from irislatch.vision.maps import shrink
from irislatch.vision.surround import COLUMNS, IRIS_ROWS
from irislatch_trainer.augment.covers import Cover
from irislatch_trainer.augment.foreign_detail import (
    MAP_SHAPE,
    double_exposure,
    iris_tone,
    over_the_iris,
    overlaid,
)
from irislatch_trainer.augment.harmless import badly_outlined, vary_iris, vary_light
from irislatch_trainer.augment.overlays import Overlay
from irislatch_trainer.augment.rephotograph import through_cheap_camera
from irislatch_trainer.data.surround_batches import as_inputs, unpack

ANGLES = (np.arange(MAP_SHAPE[1]) + 0.5) * (2 * np.pi / MAP_SHAPE[1])
TURN_WEIGHT = 0.2
IMITATION_WEIGHT = 0.25
PLAIN_IMITATION = 0.25  # foreign share of a pattern that keeps to the iris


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


def guard_example(rng: Generator, record: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    """The two inputs, and then what `guard_loss` takes."""
    image, visible, dilation, x, y = unpack(record)
    in_frame = image > 0
    foreign = np.zeros(MAP_SHAPE, np.float32)
    imitation = 0.0
    kind = rng.random()
    is_imitation = kind > 0.84
    if kind > 0.92:
        image, imitation = double_exposure(rng, image, other, x, y)
    image = vary_light(rng, vary_iris(rng, image, visible), x, y)
    if rng.random() < 0.2:
        image = through_cheap_camera(rng, image, dilation, x, y)
    if rng.random() < 0.2:
        image, visible = badly_outlined(rng, image, visible)

    turn = int(rng.integers(COLUMNS)) if rng.random() < 0.25 else 0
    step = int(rng.choice([-1, 1]))  # a mirror keeps 12 o'clock where it is
    image = np.roll(image[:, ::step], turn, 1)
    visible = np.roll(visible[:, ::step], turn, 1)
    in_frame = np.roll(in_frame[:, ::step], turn, 1)
    upward = np.cos(ANGLES - 2 * np.pi * turn / COLUMNS)[None]

    weight = shrink(visible, MAP_SHAPE)
    if kind < 0.5:
        image, foreign = overlaid(rng, image, visible, Overlay.random(rng, x, y))
    elif kind < 0.57:
        cover = Cover.random(rng, x, y)
        image = cover.over(image, iris_tone(image, visible))
        foreign = (2 * shrink(cover.opacity[IRIS_ROWS], MAP_SHAPE)).clip(0, 1)
    elif 0.84 < kind <= 0.92:
        image, share = overlaid(rng, image, visible, Overlay.on_the_iris(rng, x, y))
        imitation = min(over_the_iris(share, visible) / PLAIN_IMITATION, 1)
    if is_imitation:  # as a foreign share, it would make the guard doubt every rich iris a little
        weight = np.zeros_like(weight)
    return (*as_inputs(image, in_frame), foreign, weight, upward, np.array(imitation))

"""Batches for MaskNet and FeatNet."""

from collections.abc import Container
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.errors import IrisError
from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.boundaries import pixel_grid
from irislatch.vision.maps import to_levels
from irislatch.vision.unwrap import OFF_FRAME
from irislatch_trainer.augment import degrade, glints, log_uniform, relight, strokes
from irislatch_trainer.cameras import shares
from irislatch_trainer.clutter import clear_iris
from irislatch_trainer.covers import Cover
from irislatch_trainer.networks import STRIP_SHAPE
from irislatch_trainer.strips import Strips

IMAGES_PER_EYE = 3
ROWS, COLUMNS = STRIP_SHAPE


@dataclass
class MaskBatches:
    cameras: list[Strips]
    with_covers: bool

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """Strips, each with two masks: clear iris, and iris between the lids."""
        strips, masks = [], []
        for camera, count in _mix(rng, self.cameras, size):
            for record in camera.records[rng.choice(camera.found, count)]:
                strip = to_levels(record["strip"])
                between_lids = to_levels(record["mask"])
                between_lids = cv2.resize(between_lids, STRIP_SHAPE[::-1])
                layers = strip, clear_iris(strip, between_lids), between_lids
                points = _jitter(rng, *_new_eye(rng, turn=0.04))
                strip, clear, between_lids = (_warp(layer, *points) for layer in layers)
                if self.with_covers and rng.random() < 0.3:
                    cover = Cover.random(rng)
                    strip, uncovered = cover.over(strip), cover.opacity < 0.1
                    clear, between_lids = clear * uncovered, between_lids * uncovered
                strip, hidden = _photograph(rng, strip, clutter=0.4)
                strips.append([strip])
                masks.append(np.array([clear * (hidden < 0.35), between_lids]) * (strip > 0))
        return np.array(strips, np.float32), np.array(masks, np.float32)


@dataclass
class EyeBatches:
    cameras: list[Strips]
    spoiled: list[Strips]  # of some of the cameras
    with_covers: bool

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """A few strips from each of `size` eyes, and a number that tells whose each is.

        Spoiled strips join as strangers with no mates, so FeatNet learns to distrust them.
        Several eyes get the very same cover, so it learns that a cover is nobody's.
        """
        cameras = [camera for camera in self.cameras if camera.eyes]
        drawn = [
            (camera, camera.eyes[eye])
            for camera, count in _mix(rng, cameras, size)
            for eye in rng.choice(len(camera.eyes), min(count, len(camera.eyes)), replace=False)
        ]
        eyes = {camera.records["eye"][rows[0]]: (camera, rows) for camera, rows in drawn}
        strips, identities = [], []
        cover = Cover.random(rng) if self.with_covers else None
        for identity, (camera, rows) in enumerate(eyes.values()):
            points = _new_eye(rng, turn=0.02)
            for row in rng.permutation(rows)[:IMAGES_PER_EYE]:
                strip = _warp(to_levels(camera.records["strip"][row]), *_jitter(rng, *points))
                if cover and rng.random() < 0.1:
                    strip = cover.over(strip)
                strips.append(_photograph(rng, strip, clutter=0.12)[0])
                identities.append(identity)
        for strip in self._strangers(rng, eyes, size // 3):
            strips.append(to_levels(strip))
            identities.append(identities[-1] + 1)
        return np.array(strips, np.float32)[:, None], np.array(identities)

    def _strangers(self, rng: Generator, taken: Container[int], count: int) -> list[np.ndarray]:
        """Spoiled strips of other eyes, all from one camera, as a pair at a kiosk would be."""
        sizes = [len(spoiled.found) for spoiled in self.spoiled]
        if not any(sizes):
            return []
        spoiled = self.spoiled[rng.choice(len(sizes), p=shares(sizes))]
        records = {each["eye"]: each for each in spoiled.records[rng.choice(spoiled.found, count)]}
        return [record["strip"] for eye, record in records.items() if eye not in taken]


def _mix(rng: Generator, cameras: list[Strips], size: int) -> list[tuple[Strips, int]]:
    """Every batch holds the cameras in the same shares, so that batch norm learns no camera."""
    sizes = [len(camera.found) for camera in cameras]
    if not any(sizes):
        raise IrisError("The locator finds no eye in the training images; train it for longer")
    edges = np.floor(size * shares(sizes).cumsum() + rng.uniform(0.01, 0.99)).astype(int)
    return list(zip(cameras, np.diff(edges, prepend=0).tolist(), strict=True))


def _new_eye(rng: Generator, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """Sample points that all strips of one eye share. A mirrored iris is as good as a new one."""
    x, y = pixel_grid(COLUMNS, ROWS)
    x = x[:, ::-1] if rng.random() < 0.5 else x
    return x + rng.normal(0, turn * COLUMNS) + 5 * smooth_noise(rng, (2, 8), STRIP_SHAPE), y


def _jitter(rng: Generator, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What differs between captures: tilt, misplaced circles and an unevenly stretched iris."""
    strength = rng.uniform(0, 1)
    bulge = rng.normal(0, 2.5) * np.sin(y * (np.pi / ROWS))
    around = rng.uniform(-4, 4) + strength * smooth_noise(rng, (2, 4), STRIP_SHAPE)
    outward = strength * (bulge + 1.3 * smooth_noise(rng, (2, 4), STRIP_SHAPE))
    return x + around, (y + outward).clip(0, ROWS - 1)


def _warp(strip: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(strip, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _photograph(rng: Generator, strip: np.ndarray, clutter: float) -> tuple[np.ndarray, np.ndarray]:
    """The strip through another camera, and the opacity of what was painted over it."""
    in_frame, hidden = strip > OFF_FRAME, np.zeros_like(strip)
    if rng.random() < clutter:
        lashes = strokes(rng, STRIP_SHAPE, int(rng.integers(2, 14)), 35, int(rng.integers(1, 4)))
        strip, hidden = strip * (1 - rng.uniform(0.4, 0.9) * lashes), lashes
    if rng.random() < clutter:
        shine = glints(rng, STRIP_SHAPE, int(rng.integers(1, 4)), 16)
        strip, hidden = strip + rng.uniform(0.4, 1.2) * shine, np.maximum(hidden, shine)
    if rng.random() < 0.12:  # a small or distant iris, whose noise is as coarse as its detail
        scale = log_uniform(rng, 0.25, 0.7)
        small = cv2.resize(strip, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        strip = cv2.resize(degrade(rng, small, blur=0.8, noise=0.025), STRIP_SHAPE[::-1])
    return degrade(rng, relight(rng, strip, 0.6), blur=2.5, noise=0.035) * in_frame, hidden

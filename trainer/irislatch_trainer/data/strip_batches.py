"""Batches for MaskNet and FeatNet."""

from collections.abc import Container
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import Boundaries, Ellipse, pixel_grid
from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.maps import to_levels
from irislatch.vision.unwrap import OFF_FRAME, strip_points
from irislatch_trainer.augment.covers import Cover
from irislatch_trainer.augment.lashes import lashes_at
from irislatch_trainer.augment.optics import degrade, glints, log_uniform, relight, strokes
from irislatch_trainer.augment.overlays import Overlay, band
from irislatch_trainer.data.cameras import shares
from irislatch_trainer.data.clutter import clear_iris
from irislatch_trainer.data.strips import Strips, mix_cameras
from irislatch_trainer.networks.unets import STRIP_SHAPE

IMAGES_PER_EYE = 3
ROWS, COLUMNS = STRIP_SHAPE
BELOW_THE_PUPIL = np.s_[8:40, 128:384]  # which is nearly always clear iris


@dataclass
class MaskBatches:
    cameras: list[Strips]
    hardened: bool

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """Strips, each with two masks: clear iris, and iris between the lids."""
        strips = []
        masks = []
        for camera, count in mix_cameras(rng, self.cameras, size):
            for record in camera.records[rng.choice(camera.found, count)]:
                strip = to_levels(record["strip"])
                between_lids = to_levels(record["mask"])
                between_lids = cv2.resize(between_lids, STRIP_SHAPE[::-1])
                clear = clear_iris(strip, between_lids)
                points = _jitter(rng, *_new_eye(rng, turn=0.04))
                strip = _warp(strip, *points)
                clear = _warp(clear, *points)
                between_lids = _warp(between_lids, *points)
                if self.hardened and rng.random() < 0.15:
                    strip, lashes, lid = _narrowed(rng, strip, record["dilation"])
                    clear = clear * (1 - lid) * (lashes < 0.45)
                    between_lids = between_lids * (1 - lid)
                if self.hardened and rng.random() < 0.3:
                    cover = Cover.random(rng, *_in_iris_radii(record["dilation"]))
                    strip = cover.over(strip, _tone(strip))
                    uncovered = cover.opacity < 0.1
                    clear = clear * uncovered
                    between_lids = between_lids * uncovered
                strip, hidden = _photograph(rng, strip, clutter=0.4)
                strips.append([strip])
                masks.append(np.array([clear * (hidden < 0.35), between_lids]) * (strip > 0))
        return np.array(strips, np.float32), np.array(masks, np.float32)


@dataclass
class EyeBatches:
    cameras: list[Strips]
    spoiled: list[Strips]  # of some of the cameras
    hardened: bool

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """A few strips from each of `size` eyes, and a number that tells whose each is.

        Spoiled strips join as strangers with no mates, so FeatNet learns to distrust them. Several
        eyes get the very same cover or overlay, so it learns that those are nobody's.
        """
        cameras = [camera for camera in self.cameras if camera.eyes]
        drawn = [
            (camera, rows)
            for camera, count in mix_cameras(rng, cameras, size)
            for rows in camera.draw_eyes(rng, count)
        ]
        eyes = {camera.records["eye"][rows[0]]: (camera, rows) for camera, rows in drawn}
        strips = []
        identities = []
        places = _in_iris_radii(rng.uniform(0.25, 0.6))
        cover = Cover.random(rng, *places)
        overlay = Overlay.random(rng, *places)
        for eye, (camera, rows) in eyes.items():
            points = _new_eye(rng, turn=0.02)
            for record in camera.records[_hard_rows(rng, camera, rows)]:
                strip = _warp(to_levels(record["strip"]), *_jitter(rng, *points))
                if self.hardened:
                    strip = _obstructed(rng, strip, record["dilation"], cover, overlay)
                strips.append(_photograph(rng, strip, clutter=0.1)[0])
                identities.append(eye)
        for eye, strip in self._strangers(rng, eyes, size // 6).items():
            strips.append(to_levels(strip))
            identities.append(eye)
        return np.array(strips, np.float32)[:, None], np.array(identities)

    def _strangers(
        self, rng: Generator, taken: Container[int], count: int
    ) -> dict[int, np.ndarray]:
        """Spoiled strips of other eyes, all from one camera, as a pair at a kiosk would be."""
        sizes = [len(spoiled.found) for spoiled in self.spoiled]
        if not any(sizes):
            return {}
        spoiled = self.spoiled[rng.choice(len(sizes), p=shares(sizes))]
        records = spoiled.records[rng.choice(spoiled.found, count)]
        return {each["eye"]: each["strip"] for each in records if each["eye"] not in taken}


def _hard_rows(rng: Generator, camera: Strips, rows: np.ndarray) -> np.ndarray:
    """Of a few at random, the narrowest pupil, the widest, and one between."""
    few = rng.permutation(rows)[: rng.integers(IMAGES_PER_EYE, 4 * IMAGES_PER_EYE)]
    by_dilation = few[camera.dilations[few].argsort(kind="stable")]
    between = rng.permutation(by_dilation[1:-1])[: IMAGES_PER_EYE - 2]
    return np.concatenate([by_dilation[[0, -1]], between])


def _obstructed(
    rng: Generator, strip: np.ndarray, dilation: float, cover: Cover, overlay: Overlay
) -> np.ndarray:
    kind = rng.random()
    if kind < 0.15:
        return _narrowed(rng, strip, dilation)[0]
    if kind < 0.21:
        return cover.over(strip, _tone(strip))
    if kind < 0.27:
        own = 1.5 * float(np.median(np.abs(band(strip[BELOW_THE_PUPIL]))))
        change = overlay.change(strip, _tone(strip), own * log_uniform(rng, 0.4, 1.5))
        return (strip + change).clip(1 / 255, 1) * (strip > OFF_FRAME)
    return strip


def _narrowed(rng: Generator, strip: np.ndarray, dilation: float) -> tuple[np.ndarray, ...]:
    """The strip under a lowered lid and its lashes, and the opacity of each."""
    lashes, lid = lashes_at(rng, *_in_iris_radii(dilation))
    skin = rng.uniform(1, 2.2) * (1 + 0.03 * smooth_noise(rng, (16, 64), STRIP_SHAPE))
    narrowed = Cover(lid, skin).over(strip, _tone(strip)) * (1 - lashes)
    return narrowed.astype(np.float32), lashes, lid


def _in_iris_radii(dilation: float) -> tuple[np.ndarray, np.ndarray]:
    return strip_points(Boundaries(Ellipse(0, 0, float(dilation)), Ellipse(0, 0, 1)), STRIP_SHAPE)


def _tone(strip: np.ndarray) -> float:
    return float(np.median(strip[BELOW_THE_PUPIL])) + 0.01


def _new_eye(rng: Generator, turn: float) -> tuple[np.ndarray, np.ndarray]:
    """Sample points that all strips of one eye share. A mirrored iris is as good as a new one."""
    x, y = pixel_grid(COLUMNS, ROWS)
    x = x[:, ::-1] if rng.random() < 0.5 else x
    return x + rng.normal(0, turn * COLUMNS) + 5 * smooth_noise(rng, (2, 8), STRIP_SHAPE), y


def _jitter(rng: Generator, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What differs between captures: tilt, misplaced boundaries and an unevenly stretched iris."""
    strength = rng.uniform(0, 1) if rng.random() < 0.85 else rng.uniform(1, 2)
    bulge = rng.normal(0, 2.5) * np.sin(y * (np.pi / ROWS))
    around = rng.uniform(-4, 4) + 1.3 * strength * smooth_noise(rng, (2, 6), STRIP_SHAPE)
    outward = strength * (bulge + 1.3 * smooth_noise(rng, (2, 4), STRIP_SHAPE))
    return x + around, (y + outward).clip(0, ROWS - 1)


def _warp(strip: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(strip, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _photograph(rng: Generator, strip: np.ndarray, clutter: float) -> tuple[np.ndarray, np.ndarray]:
    """The strip through another camera, and the opacity of what was painted over it."""
    in_frame = strip > OFF_FRAME
    hidden = np.zeros_like(strip)
    if rng.random() < clutter:
        lashes = strokes(rng, STRIP_SHAPE, int(rng.integers(2, 14)), 35, int(rng.integers(1, 4)))
        strip = strip * (1 - rng.uniform(0.4, 0.9) * lashes)
        hidden = lashes
    if rng.random() < clutter:
        shine = glints(rng, STRIP_SHAPE, int(rng.integers(1, 4)), 16)
        strip = strip + rng.uniform(0.4, 1.2) * shine
        hidden = np.maximum(hidden, shine)
    if rng.random() < 0.12:  # a small or distant iris, whose noise is as coarse as its detail
        scale = log_uniform(rng, 0.25, 0.7)
        small = cv2.resize(strip, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        strip = cv2.resize(degrade(rng, small, blur=0.8, noise=0.025), STRIP_SHAPE[::-1])
    return degrade(rng, relight(rng, strip, 0.6), blur=2.5, noise=0.035) * in_frame, hidden

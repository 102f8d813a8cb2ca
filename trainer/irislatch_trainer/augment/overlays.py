"""Patterns that lie over a picture and are no part of the eye: bands, meshes, dirt and ghosts.

A few parts are combined at random, so that the networks meet too many kinds to learn them by
heart. Points are in iris radii from the iris's center, and a pattern has no fixed scale or offset.
"""

import string
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from irislatch_trainer.augment.optics import log_uniform

TILE = 256  # pixels
TILE_SPAN = 3.2  # iris radii
PROFILE_STEPS = 16  # in a period
WAVEFORMS = ("noise", "square", "triangle", "sine", "rough sine")
MARKS = ("specks", "drops", "scratches", "writing")
Pattern = Callable[[Generator, np.ndarray, np.ndarray], np.ndarray]


class Overlay(NamedTuple):
    pattern: np.ndarray  # its detail has a spread of 1, where it is present
    shading: float  # 0 if it adds light, as a reflection does; 1 if it scales it, as flicker does

    @classmethod
    def random(cls, rng: Generator, x: np.ndarray, y: np.ndarray) -> "Overlay":
        kinds, odds = zip(*KINDS.items(), strict=True)
        pattern = kinds[rng.choice(len(kinds), p=odds)](rng, x, y).astype(np.float32)
        if rng.random() < 0.3:
            pattern = cv2.GaussianBlur(pattern, (0, 0), log_uniform(rng, 0.5, 2.5))
        pattern = (pattern - pattern.mean()) / (band(pattern).std() + 0.1 * pattern.std() + 1e-4)
        if rng.random() < 0.25:
            pattern = (pattern + rng.uniform(0, 1.5)) * _patch(rng, x, y)
        return cls(pattern.clip(-25, 25), float(rng.choice([0, 1, rng.random()])))

    @classmethod
    def on_the_iris(cls, rng: Generator, x: np.ndarray, y: np.ndarray) -> "Overlay":
        """A ring or a disc of it, about as large as the iris, and blind to the lids."""
        pattern, shading = cls.random(rng, x, y)
        if rng.random() < 0.5:
            pattern = _noise(rng, x, y, log_uniform(rng, 0.04, 0.15))
            pattern /= band(pattern).std()
        right, down = rng.normal(0, 0.04, 2).tolist()
        reach = cv2.magnitude(x - right, y - down)
        soft = log_uniform(rng, 0.02, 0.2)
        inner = _sometimes(rng, 0.7, rng.uniform(0.3, 0.6), otherwise=0)
        outer = rng.uniform(0.72, 1.1)
        ring = np.clip(0.5 + np.minimum(outer - reach, reach - inner) / soft, 0, 1)
        return cls((pattern * ring).astype(np.float32), shading)

    def change(self, image: np.ndarray, tone: float, strength: float) -> np.ndarray:
        """What it adds to an image whose iris has this gray."""
        return strength * self.pattern * (1 + self.shading * (image / tone - 1))


def band(image: np.ndarray, widest: tuple[int, int] = (17, 9)) -> np.ndarray:
    """The sizes of detail that an iris code is made of, in an unwrapped image."""
    return cv2.GaussianBlur(image, (5, 5), 1) - cv2.blur(image, widest)


def _waves(rng: Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bands, alone or crossed into a mesh, a checkerboard or rows of dots."""
    heading = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.2, 0.25, 0.55])
    period = log_uniform(rng, 0.022, 0.8)
    count = rng.choice([1, 2, 3], p=[0.55, 0.35, 0.1])
    if rng.random() < 0.25:
        x, y = _bent(rng, x, y)
    waves = []
    for number in range(count):
        skew = _sometimes(rng, 0.2, rng.normal(0, 0.3), otherwise=0)
        angle = heading + number * np.pi / count + skew
        along = x * float(np.cos(angle)) + y * float(np.sin(angle))
        waves.append(_profile(rng, along / period))
        if rng.random() < 0.3:
            period *= log_uniform(rng, 0.5, 2)
    combine = (np.sum, np.prod, np.max)[rng.integers(3)]
    return combine(waves, axis=0)


def _rings(rng: Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Circles or rays around a point, as of diffraction or a starburst."""
    right, down = rng.normal(0, log_uniform(rng, 0.1, 2), 2).tolist()
    reach, angle = cv2.cartToPolar(x - right, y - down)
    if rng.random() < 0.65:
        return _profile(rng, reach ** rng.uniform(1, 1.6) / log_uniform(rng, 0.05, 0.5))
    return _profile(rng, angle * (max(np.hypot(right, down), 0.7) / log_uniform(rng, 0.06, 0.5)))


def _clouds(rng: Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Smears and mottle: smooth, or cut into blots, cracks or blocks."""
    size = log_uniform(rng, 0.045, 0.35)
    elongation = _sometimes(rng, 0.4, log_uniform(rng, 1, 8), otherwise=1)
    interpolation = cv2.INTER_NEAREST if rng.random() < 0.15 else cv2.INTER_CUBIC
    field = _noise(rng, x, y, size, elongation, interpolation)
    if rng.random() < 0.4:
        field += rng.uniform(0.3, 2) * _noise(rng, x, y, size * rng.uniform(1.5, 3), elongation)
    kind = rng.random()
    if kind < 0.35:
        field = np.tanh(log_uniform(rng, 1, 6) * (field - rng.uniform(0, 1.5)))
    elif kind < 0.45:
        field = np.exp(-((field / rng.uniform(0.15, 0.6)) ** 2))
    return field * int(rng.choice([-1, 1]))


def _marks(rng: Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Specks, the rims of drops, scratches, fibers or writing."""
    tile = np.zeros((TILE, TILE), np.uint8)
    kind = MARKS[rng.integers(len(MARKS))]
    size = log_uniform(rng, 2, 18)
    width = int(rng.integers(1, 5))
    is_round = kind in ("specks", "drops")
    count = log_uniform(rng, 10, 250) if is_round else log_uniform(rng, 4, 50)
    for _ in range(round(count)):
        at = rng.integers(0, TILE, 2)
        ink = (int(rng.integers(90, 256)),)
        if is_round:
            axes = (size * rng.uniform(0.4, 1.2, 2) + 1).astype(int).tolist()
            outline = width if kind == "drops" and size > 6 else cv2.FILLED
            cv2.ellipse(tile, at.tolist(), axes, rng.uniform(0, 180), 0, 360, ink, outline)
        elif kind == "scratches":
            steps = rng.normal(0, 15, 2) + rng.normal(0, size / 2, (6, 2))
            path = (at + steps.cumsum(0) - steps.sum(0) / 2).astype(np.int32)
            cv2.polylines(tile, [path], False, ink, width, cv2.LINE_AA)
        else:
            text = "".join(rng.choice(list(string.ascii_letters + string.digits), 12))
            cv2.putText(tile, text, (int(at[0]) - 80, int(at[1])), 0, 0.3 + size / 12, ink, width)
    marks = cv2.GaussianBlur(tile.astype(np.float32), (0, 0), log_uniform(rng, 0.6, 4))
    return _sample_tile(rng, marks, x, y, TILE / TILE_SPAN) * int(rng.choice([-1, 1], p=[0.6, 0.4]))


KINDS: dict[Pattern, float] = {_waves: 0.4, _rings: 0.08, _clouds: 0.27, _marks: 0.25}


def _sometimes(rng: Generator, chance: float, value: float, otherwise: float) -> float:
    return value if rng.random() < chance else otherwise


def _profile(rng: Generator, periods: np.ndarray) -> np.ndarray:
    """A random waveform, at a random phase. One in five never repeats."""
    phase = periods + rng.uniform(0, 1)
    kind = WAVEFORMS[rng.integers(len(WAVEFORMS))]
    turn = (np.arange(PROFILE_STEPS) + 0.5) / PROFILE_STEPS
    if kind == "noise":
        table = rng.standard_normal(512)
        if rng.random() < 0.3:
            table = np.sign(table - rng.uniform(0, 1.2))
        return _sample_table(table, 2.5 * phase)
    if kind == "square":
        table = np.where(turn < rng.uniform(0.08, 0.92), 1.0, -1.0)
    elif kind == "triangle":
        table = np.interp(turn, (0, rng.uniform(0, 1), 1), (-1, 1, -1))
    else:
        table = np.sin(2 * np.pi * turn)
        roughness = rng.normal(0, 0.25, PROFILE_STEPS)
        if kind == "rough sine":
            table += roughness
    return _sample_table(table, PROFILE_STEPS * phase)


def _sample_table(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    row = table.astype(np.float32)[None]
    places = places.astype(np.float32)
    places -= len(table) * np.floor(places / len(table))
    return cv2.remap(row, places, 0 * places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _noise(
    rng: Generator,
    x: np.ndarray,
    y: np.ndarray,
    size: float,
    elongation: float = 1,
    interpolation: int = cv2.INTER_CUBIC,
) -> np.ndarray:
    cells = rng.standard_normal((96, 96), dtype=np.float32)
    return _sample_tile(rng, cells, x, y, 1 / size, elongation, interpolation)


def _sample_tile(
    rng: Generator,
    tile: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    scale: float,
    elongation: float = 1,
    interpolation: int = cv2.INTER_LINEAR,
) -> np.ndarray:
    """The tile under the points: upright or at any angle, and stretched along that angle."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    cos, sin = scale * float(np.cos(angle)), scale * float(np.sin(angle))
    middle = len(tile) / 2
    along = (cos * x + sin * y) / float(elongation) + middle
    across = cos * y - sin * x + middle
    return cv2.remap(tile, along, across, interpolation, borderMode=cv2.BORDER_WRAP)


def _bent(rng: Generator, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As in a curved lens."""
    size = log_uniform(rng, 0.4, 2.5)
    depth = size * rng.uniform(0.03, 0.25)
    return x + depth * _noise(rng, x, y, size), y + depth * _noise(rng, x, y, size)


def _patch(rng: Generator, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From 0 to 1: a box or an oval over part of the eye, as a window's reflection is."""
    right, down = rng.normal(0, 0.45, 2).tolist()
    wide, high = rng.uniform(0.3, 1.3, 2).tolist()
    across = np.abs(x - right) / wide
    upright = np.abs(y - down) / high
    reach = np.maximum(across, upright) if rng.random() < 0.5 else cv2.magnitude(across, upright)
    return np.clip(0.5 + (1 - reach) / log_uniform(rng, 0.05, 1), 0, 1)

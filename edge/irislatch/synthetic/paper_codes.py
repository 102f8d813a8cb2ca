"""Proença and Neves's synthetic IrisCodes. docs/stress.md lists where we depart from the text."""

import math
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.core.jit import compiled
from irislatch.core.template import CodeFormat
from irislatch.synthetic.draws import child, fill, uniform

SCALES, ROWS, COLUMNS = 2, 16, 64
PLANE = ROWS * COLUMNS  # one scale, column after column
CERTAIN = 2**16
GENERAL, SUBJECTS = 0, 1


@dataclass(frozen=True)
class Environment:
    """How strongly a bit leans towards the majority of its reference, from 0 to 1."""

    spatial: float  # rho_a: the general template, on its own earlier bits
    between_subjects: float  # rho_i: a subject's first scale, on the general template
    between_scales: float  # rho_s: a further scale, on the one before
    genuine: float  # rho_g: a sample, on its subject
    quality: float  # xi: scales rho_g, and shrinks the occlusions

    def __post_init__(self) -> None:
        if not all(0 <= value <= 1 for value in astuple(self)):
            raise IrisError(f"Every parameter must lie in 0 to 1: {self}")


# The paper gives A and D. B and C lie evenly between them.
ENVIRONMENTS = {
    name: Environment(0.22, 0.05 + 0.02 * way, 0.15, 0.7 - 0.6 * way, 1 - way)
    for name, way in zip("ABCD", (0, 1 / 3, 2 / 3, 1), strict=True)
}


@dataclass(frozen=True)
class PaperCodes:
    environment: Environment
    seed: int = 0
    format: ClassVar = CodeFormat("5e1f000000000001", (SCALES, ROWS, COLUMNS), 3, full_overlap=0)

    def words(self, eyes: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Packed templates, (len(eyes), words, 2). Samples of one eye are quickest side by side."""
        rho, words = self.environment, np.empty((len(eyes), COLUMNS, 2), np.uint32)
        strengths = rho.between_subjects, rho.between_scales, rho.quality * rho.genuine
        odds, radius = np.array(list(map(_odds, strengths))), (1 - rho.quality) * ROWS
        _draw_codes(self._key(SUBJECTS), self.general, odds, radius, eyes, samples, words)
        return words

    @cached_property
    def general(self) -> np.ndarray:
        """The template that all subjects lean towards: +1 or -1, as (columns, rows) flattened."""
        odds, draws = _odds(self.environment.spatial), np.empty(PLANE // 4, np.uint64)
        fill(self._key(GENERAL), draws)
        drawn = np.zeros((COLUMNS + 2, ROWS + 2), np.int8)  # 0 where no bit is drawn yet
        for (row, column), draw in np.ndenumerate(draws.view(np.uint16).reshape(ROWS, COLUMNS)):
            votes = drawn[column : column + 3, row : row + 3].sum()
            drawn[column + 1, row + 1] = 1 if draw < odds[votes + 9] else -1
        return drawn[1:-1, 1:-1].flatten()

    def _key(self, purpose: int) -> np.uint64:
        return np.uint64(child(np.uint64(self.seed), purpose))


def _odds(strength: float) -> np.ndarray:
    """The chance of a 1, out of CERTAIN, for each sum of nine neighbors from -9 to 9."""
    chances = [(1 + strength * math.erf(votes / 2)) / 2 for votes in range(-9, 10)]
    return np.round(CERTAIN * np.array(chances)).astype(np.int32)


@compiled
def _draw_codes(
    key: np.uint64,
    general: np.ndarray,
    odds: np.ndarray,
    radius: float,
    eyes: np.ndarray,
    samples: np.ndarray,
    words: np.ndarray,
) -> None:
    first, further = np.empty(PLANE, np.int32), np.empty(PLANE, np.int32)
    genuine, bits = np.empty((SCALES, PLANE), np.int32), np.empty(PLANE, np.int8)
    draws = np.empty(PLANE // 4, np.uint64)
    _lean(general, odds[0], first)
    for index in range(len(eyes)):
        subject = child(key, eyes[index])
        if index == 0 or eyes[index] != eyes[index - 1]:
            for scale in range(SCALES):
                if scale:
                    _lean(bits, odds[1], further)
                _draw(child(subject, scale), further if scale else first, draws, bits)
                _lean(bits, odds[2], genuine[scale])

        sample = child(subject, SCALES + samples[index])
        radii = radius * uniform(sample, SCALES), radius * uniform(sample, SCALES + 1)
        for scale in range(SCALES):
            _draw(child(sample, scale), genuine[scale], draws, bits)
            if radius:
                _occlude(radii, draws.view(np.uint16), bits)
            for column in range(COLUMNS):
                word = words[index, column, 0] if scale else np.uint32(0)
                for row in range(ROWS):
                    word |= np.uint32(bits[column * ROWS + row] > 0) << (scale * ROWS + row)
                words[index, column, 0], words[index, column, 1] = word, 0xFFFFFFFF


@compiled
def _lean(reference: np.ndarray, odds: np.ndarray, chances: np.ndarray) -> None:
    """Each bit's chance of a 1, from the 3x3 bits around it. Columns wrap; rows do not."""
    upright = np.empty(PLANE + 2 * ROWS, np.int8)
    for place in range(1, PLANE - 1):
        above, below = place % ROWS > 0, place % ROWS < ROWS - 1
        neighbors = above * reference[place - 1] + below * reference[place + 1]
        upright[ROWS + place] = reference[place] + neighbors
    upright[ROWS], upright[-ROWS - 1] = reference[0] + reference[1], reference[-2] + reference[-1]
    for row in range(ROWS):
        upright[row], upright[PLANE + ROWS + row] = upright[PLANE + row], upright[ROWS + row]
    for place in range(PLANE):
        votes = upright[place] + upright[place + ROWS] + upright[place + 2 * ROWS]
        chances[place] = odds[np.uint8(votes + 9)]


@compiled
def _draw(key: np.uint64, chances: np.ndarray, draws: np.ndarray, bits: np.ndarray) -> None:
    fill(key, draws)
    short = draws.view(np.uint16)
    for place in range(PLANE):
        bits[place] = 1 if short[place] < chances[place] else -1


@compiled
def _occlude(radii: tuple[float, float], draws: np.ndarray, bits: np.ndarray) -> None:
    """Two half discs of fair coins, on the bottom edge."""
    for column in range(COLUMNS):
        half, place = divmod(column, COLUMNS // 2)
        height = math.sqrt(max(radii[half] ** 2 - (place + 0.5 - COLUMNS / 4) ** 2, 0))
        for row in range(ROWS - round(height), ROWS):
            bits[column * ROWS + row] = 1 if draws[column * ROWS + row] < CERTAIN // 2 else -1

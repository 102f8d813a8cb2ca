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

SCALES = 2
ROWS = 16
COLUMNS = 64
PLANE = ROWS * COLUMNS  # one scale, column after column
CERTAIN = 2**16
GENERAL = 0
SUBJECTS = 1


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
        rho = self.environment
        strengths = rho.between_subjects, rho.between_scales, rho.quality * rho.genuine
        odds = np.array([_odds(strength) for strength in strengths])
        radius = (1 - rho.quality) * ROWS
        words = np.empty((len(eyes), COLUMNS, 2), np.uint32)
        _draw_codes(self._key(SUBJECTS), self.general, odds, radius, eyes, samples, words)
        return words

    @cached_property
    def general(self) -> np.ndarray:
        """The template that all subjects lean towards: +1 or -1, as (columns, rows) flattened."""
        odds = _odds(self.environment.spatial)
        draws = np.empty(PLANE // 4, np.uint64)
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
    first = np.empty(PLANE, np.int32)
    further = np.empty(PLANE, np.int32)
    genuine = np.empty((SCALES, PLANE), np.int32)
    bits = np.empty(PLANE, np.int8)
    draws = np.empty(PLANE // 4, np.uint64)
    _chances_from(general, odds[0], first)
    for index in range(len(eyes)):
        subject = child(key, eyes[index])
        if index == 0 or eyes[index] != eyes[index - 1]:
            for scale in range(SCALES):
                if scale:
                    _chances_from(bits, odds[1], further)
                _draw(child(subject, scale), further if scale else first, draws, bits)
                _chances_from(bits, odds[2], genuine[scale])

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
                words[index, column, 0] = word
                words[index, column, 1] = 0xFFFFFFFF  # the paper's codes have no mask


@compiled
def _chances_from(reference: np.ndarray, odds: np.ndarray, chances: np.ndarray) -> None:
    """Each bit's chance of a 1, from the 3x3 bits around it. Columns wrap; rows do not."""
    vertical_sums = np.empty(PLANE + 2 * ROWS, np.int8)  # with one more column at each end
    for place in range(PLANE - 2):
        three_bits = reference[place] + reference[place + 1] + reference[place + 2]
        vertical_sums[ROWS + place + 1] = three_bits
    for top in range(0, PLANE, ROWS):  # a column's first and last bit have only one neighbor
        bottom = top + ROWS - 1
        vertical_sums[ROWS + top] = reference[top] + reference[top + 1]
        vertical_sums[ROWS + bottom] = reference[bottom - 1] + reference[bottom]
    for row in range(ROWS):
        vertical_sums[row] = vertical_sums[PLANE + row]
        vertical_sums[PLANE + ROWS + row] = vertical_sums[ROWS + row]
    for place in range(PLANE):
        votes = vertical_sums[place] + vertical_sums[place + ROWS] + vertical_sums[place + 2 * ROWS]
        chances[place] = odds[np.uint8(votes + 9)]


@compiled
def _draw(key: np.uint64, chances: np.ndarray, draws: np.ndarray, bits: np.ndarray) -> None:
    fill(key, draws)
    short = draws.view(np.uint16)
    for place in range(PLANE):
        bits[place] = 1 if short[place] < chances[place] else -1


@compiled
def _occlude(radii: tuple[float, float], draws: np.ndarray, bits: np.ndarray) -> None:
    """Two half discs of random bits, on the bottom edge."""
    for column in range(COLUMNS):
        half, place = divmod(column, COLUMNS // 2)
        height = math.sqrt(max(radii[half] ** 2 - (place + 0.5 - COLUMNS / 4) ** 2, 0))
        for row in range(ROWS - round(height), ROWS):
            bits[column * ROWS + row] = 1 if draws[column * ROWS + row] < CERTAIN // 2 else -1

"""Synthetic templates in a bundle's own geometry, whose scores are spread like real ones.

An eye is a smooth random field. A sample adds noise, turns it, takes its signs as the code, and
masks what is fragile or under the lids.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import BaseModel, Field, ValidationError

from irislatch.core.errors import IrisError, describe_invalid
from irislatch.core.files import read_text
from irislatch.core.jit import compiled
from irislatch.core.template import WORD_BITS, CodeFormat
from irislatch.synthetic.draws import bell, child, fill

MODEL_FILE = "synthetic.json"
SHARED_FIELDS = 4
COARSE_COLUMNS = 16
SECTORS = 16
BYTE_SPREAD = 73.9
REACH = 4  # rows and columns to each side that the filter takes in
Share = Annotated[float, Field(ge=0, le=1)]
Taps = Annotated[list[float], Field(min_length=REACH + 1, max_length=REACH + 1)]


class CodeModel(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Statistics of a set of templates. None of them is any one eye's."""

    code: CodeFormat
    column_taps: Taps  # of the filter that makes a field from white noise, from its middle outward
    row_taps: Taps
    twinning: Share  # how much each feature repeats the one before
    bias: Share  # of a coarse pattern that all eyes share
    kinship: Share  # how much eyes draw on a few shared fields, which makes look-alikes
    noise: float = Field(ge=0)  # of a typical sample, over the eye's own field
    noise_spread: float = Field(ge=0)
    rotation: float = Field(ge=0)  # columns
    fragile_band: float = Field(ge=0)  # in spreads of the field
    visibility: list[Annotated[list[Share], Field(min_length=SECTORS, max_length=SECTORS)]] = Field(
        min_length=1
    )  # by band of rows and sector of columns
    open_shares: list[Share] = Field(min_length=2)  # at even steps from -3 to 3 spreads

    @classmethod
    def load(cls, path: Path) -> "CodeModel":
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError as error:
            raise IrisError(f"Cannot read {path}: {describe_invalid(error)}") from None


class _Parameters(NamedTuple):
    """A CodeModel in the types that Numba takes."""

    column_taps: np.ndarray
    row_taps: np.ndarray
    exposure: np.ndarray  # the share of the bits that lids hide later than this one
    open_shares: np.ndarray
    rows: int  # of one feature
    twinning: float
    bias: float
    kinship: float
    noise: float
    noise_spread: float
    rotation: float
    fragile_band: float


@dataclass(frozen=True)
class CalibratedCodes:
    model: CodeModel
    seed: int = 0

    @property
    def format(self) -> CodeFormat:
        return self.model.code

    def words(self, eyes: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Packed templates, (len(eyes), words, 2). Samples of one eye are quickest side by side."""
        words = np.empty((len(eyes), self.format.words, 2), np.uint32)
        _draw_codes(np.uint64(self.seed), self._parameters, eyes, samples, words)
        return words

    @cached_property
    def _parameters(self) -> _Parameters:
        model = self.model
        features, rows, columns = self.format.shape
        grid = np.round(np.array(model.visibility) * 255).astype(np.uint8)
        visibility = cv2.resize(grid, (columns, rows), interpolation=cv2.INTER_LINEAR_EXACT)
        most_visible_first = (255 - visibility).argsort(axis=None, kind="stable")
        ranks = most_visible_first.argsort().reshape(rows, columns)
        return _Parameters(
            column_taps=_unit_filter(model.column_taps) / np.float32(BYTE_SPREAD),
            row_taps=_unit_filter(model.row_taps),
            exposure=np.tile(ranks / ranks.size, (features, 1)).astype(np.float32),
            open_shares=np.array(model.open_shares),
            rows=rows,
            twinning=float(model.twinning),
            bias=float(model.bias),
            kinship=float(model.kinship),
            noise=float(model.noise),
            noise_spread=float(model.noise_spread),
            rotation=float(model.rotation),
            fragile_band=float(model.fragile_band),
        )


def _unit_filter(taps: list[float]) -> np.ndarray:
    both_ways = np.array([*taps[:0:-1], *taps])
    return (both_ways / math.hypot(*both_ways, 1e-9)).astype(np.float32)


@compiled
def _draw_codes(
    seed: np.uint64, model: _Parameters, eyes: np.ndarray, samples: np.ndarray, words: np.ndarray
) -> None:
    rows, columns = model.exposure.shape
    draws = np.empty((model.rows + 2 * REACH) * (columns + 2 * REACH) // 8 + 1, np.uint64)
    shared = np.empty((SHARED_FIELDS, rows, columns), np.float32)
    own = np.empty_like(model.exposure)
    noise = np.empty_like(model.exposure)
    for number in range(SHARED_FIELDS):  # part of the model, so the same for every seed
        _draw_field(child(np.uint64(0), number), model, draws, shared[number])
    _draw_field(child(np.uint64(0), SHARED_FIELDS), model, draws, noise)
    coarse = np.empty_like(noise)
    for row in range(rows):
        for column in range(columns):
            coarse[row, column] = model.bias * noise[row, column - column % COARSE_COLUMNS]

    for index in range(len(eyes)):
        eye = child(child(seed, 1), eyes[index])
        if index == 0 or eyes[index] != eyes[index - 1]:
            _draw_field(child(eye, 0), model, draws, own)
            _add(1.0, coarse, own)
            power = 1 + model.bias * model.bias
            for number in range(SHARED_FIELDS):
                weight = model.kinship * bell(child(eye, 1), number)
                _add(weight, shared[number], own)
                power += weight * weight

        # Some eyes are always hard to capture, and some captures of any eye are poor.
        sample = child(eye, 4 + samples[index])
        poorness = (bell(eye, 2) + bell(sample, 1)) * 0.71
        openness = 0.8 * bell(eye, 3) + 0.6 * bell(sample, 2)
        strength = model.noise * max(1 + model.noise_spread * poorness / 4, 0) ** 4
        place = min(max(openness / 6 + 0.5, 0), 0.999) * (len(model.open_shares) - 1)
        low = model.open_shares[int(place)]
        high = model.open_shares[int(place) + 1]
        _draw_field(child(sample, 0), model, draws, noise)
        band = model.fragile_band * np.sqrt(power + strength * strength)
        open_share = low + (high - low) * (place % 1)
        turn = round(model.rotation * bell(sample, 3))
        levels = np.float32(strength), np.float32(band), np.float32(open_share)
        _to_words(own, noise, model.exposure, levels, turn, words[index])


@compiled
def _add(weight: float, field: np.ndarray, total: np.ndarray) -> None:
    for row in range(total.shape[0]):
        for column in range(total.shape[1]):
            total[row, column] += np.float32(weight) * field[row, column]


@compiled
def _draw_field(key: np.uint64, model: _Parameters, draws: np.ndarray, field: np.ndarray) -> None:
    """Filtered noise of unit spread, with the features' rows one below the other."""
    columns = field.shape[1]
    random_bytes = draws.view(np.uint8)
    white = np.empty(columns + 2 * REACH, np.float32)
    across = np.empty((model.rows + 2 * REACH, columns), np.float32)
    kept = np.float32(model.twinning)
    fresh = np.float32(np.sqrt(1 - model.twinning**2))
    for top in range(0, len(field), model.rows):
        fill(child(key, top), draws)
        for row in range(len(across)):
            start = np.uint64(row * len(white))
            for column in range(len(white)):
                byte = random_bytes[start + np.uint64(column)]
                white[column] = np.float32(byte) - np.float32(127.5)
            for column in range(columns):
                total = np.float32(0)
                for tap in range(2 * REACH + 1):
                    total += model.column_taps[tap] * white[column + tap]
                across[row, column] = total
        for row in range(model.rows):
            for column in range(columns):
                total = np.float32(0)
                for tap in range(2 * REACH + 1):
                    total += model.row_taps[tap] * across[row + tap, column]
                field[top + row, column] = total
            if top == 0:
                continue  # the first feature has none before it to repeat
            for column in range(columns):
                twin = field[top + row - model.rows, column]
                field[top + row, column] = fresh * field[top + row, column] + kept * twin


@compiled
def _to_words(
    own: np.ndarray,
    noise: np.ndarray,
    exposure: np.ndarray,
    levels: tuple[np.float32, np.float32, np.float32],
    turn: int,
    words: np.ndarray,
) -> None:
    rows, columns = own.shape
    strength, band, open_share = levels
    code = np.empty(columns, np.uint32)
    mask = np.empty(columns, np.uint32)
    step = len(words) // columns
    for word in range(step):
        code.fill(0)
        mask.fill(0)
        for row in range(word * WORD_BITS, min((word + 1) * WORD_BITS, rows)):
            bit = np.uint32(1 << row % WORD_BITS)
            for column in range(columns):
                value = own[row, column] + strength * noise[row, column]
                valid = (abs(value) > band) & (exposure[row, column] < open_share)
                code[column] |= bit if value > 0 else np.uint32(0)
                mask[column] |= bit if valid else np.uint32(0)
        place = turn % columns
        for column in range(columns):
            words[place * step + word, 0] = code[column]
            words[place * step + word, 1] = mask[column]
            place = place + 1 if place + 1 < columns else 0

"""The distance between two templates. It needs no Numba, so `verify` starts quickly."""

import math
from itertools import repeat
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.template import Template

# Looking these up would take a microsecond.
BYTE = np.dtype(np.uint8)
WORD = np.dtype(np.uint32)


class Comparison(NamedTuple):
    distance: float  # 0 for equal codes, near 0.45 for strangers, inf for too little overlap


def compare(template: Template, other: Template) -> Comparison:
    """The masked Hamming distance at the best shift, discounted for a small overlap."""
    return Comparison(min(distances_by_shift(template, other)))


def best_shift(template: Template, other: Template) -> int:
    """By how many columns to roll the template, so that it lies as the other does."""
    return template.format.max_shift - int(np.argmin(distances_by_shift(template, other)))


def distances_by_shift(template: Template, other: Template) -> list[float]:
    code = template.format
    code.require_same(other.format)
    shifts = 2 * code.max_shift + 1
    words = code.words
    column_bytes = 8 * code.words_per_column
    packed = template.packed
    margin = code.max_shift * column_bytes
    wrapped = packed[len(packed) - margin :] + packed + packed[:margin]

    # The code and then the mask: of one as a row for each shift, and of the other as it is.
    bits = np.ndarray((2, shifts, words), WORD, wrapped, 0, (4, column_bytes, 8)).copy()
    fixed = np.ndarray((2, words), WORD, other.packed, 0, (4, 8)).copy()
    differing = bits[0]
    shared = bits[1]
    shared &= fixed[1]
    differing ^= fixed[0]
    differing &= shared
    counts = _count_bits(np.ndarray((2 * shifts, 4 * words), BYTE, bits))
    min_overlap = repeat(code.min_overlap)
    full_overlap = repeat(float(code.full_overlap))
    return list(map(discounted, counts[:shifts], counts[shifts:], min_overlap, full_overlap))


def discounted(differing: float, shared: float, min_overlap: float, full_overlap: float) -> float:
    """From counts of bits. The gallery's kernel compiles this very function."""
    if shared < min_overlap:
        return math.inf
    weight = shared if shared > full_overlap else full_overlap
    return 0.5 - (0.5 * shared - differing) / math.sqrt(shared * weight)


def _count_bits(rows: np.ndarray) -> list[float]:
    """By row. NumPy 1.26 cannot count bits, but OpenCV can rank rows by their distance from 0."""
    zero = np.zeros((1, rows.shape[1]), BYTE)
    counts = np.empty(len(rows))
    ranked, order = cv2.batchDistance(
        zero, rows, cv2.CV_32S, None, None, cv2.NORM_HAMMING, len(rows)
    )
    counts.put(order, ranked)  # type: ignore[arg-type]
    return counts.tolist()

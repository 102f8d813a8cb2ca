"""The distance between two templates. It needs no Numba, so `verify` starts quickly."""

import math
from itertools import repeat
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.template import Template


class Comparison(NamedTuple):
    distance: float  # 0 for equal codes, near 0.45 for strangers, inf for too little overlap


def compare(template: Template, other: Template) -> Comparison:
    """The masked Hamming distance at the best shift, discounted for a small overlap."""
    return Comparison(min(distances_by_shift(template, other)))


def distances_by_shift(template: Template, other: Template) -> list[float]:
    code = template.format
    code.require_same(other.format)
    shifts, column = 2 * code.max_shift + 1, 8 * code.words_per_column
    packed, margin = template.packed, code.max_shift * column
    ring = packed[len(packed) - margin :] + packed + packed[:margin]
    # The code and then the mask, as a row for each shift.
    bits = np.ndarray((2, shifts, code.words), np.uint32, ring, 0, (4, column, 8)).copy()
    differing, shared, fixed = bits[0], bits[1], other.words.T.copy()
    shared &= fixed[1]
    differing ^= fixed[0]
    differing &= shared
    counts = _count_bits(np.ndarray((2 * shifts, 4 * code.words), np.uint8, bits))
    limits = repeat(code.min_overlap), repeat(code.full_overlap)
    return list(map(discounted, counts, counts[shifts:], *limits))


def discounted(differing: float, shared: float, min_overlap: float, full_overlap: float) -> float:
    """From counts of bits. The gallery's kernel compiles this very function."""
    if shared < min_overlap:
        return math.inf
    weight = shared if shared > full_overlap else full_overlap
    return 0.5 - (0.5 * shared - differing) / math.sqrt(shared * weight)


def _count_bits(rows: np.ndarray) -> list[float]:
    """By row. NumPy 1.26 cannot count bits, but OpenCV can rank rows by their distance from 0."""
    zero = np.zeros((1, rows.shape[1]), np.uint8)
    ranked, order = cv2.batchDistance(
        zero, rows, cv2.CV_32S, None, None, cv2.NORM_HAMMING, len(rows)
    )
    counts = [0.0] * len(rows)
    for row, count in zip(order.tolist()[0], ranked.tolist()[0], strict=True):
        counts[row] = count
    return counts

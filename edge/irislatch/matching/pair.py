"""The distance between two templates. It needs no Numba, so `verify` starts quickly."""

import math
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
    ring = np.frombuffer(packed[len(packed) - margin :] + packed + packed[:margin], np.uint32)
    ring, fixed = ring.reshape(-1, 2).T.copy(), other.words.T.copy()
    strides = ring.strides[0], column // 2, 4
    bits = np.ndarray((2, shifts, code.words), np.uint32, ring, 0, strides).copy()
    differing, shared = bits[0], bits[1]
    shared &= fixed[1]
    differing ^= fixed[0]
    differing &= shared
    counts = _count_bits(bits.reshape(2 * shifts, -1).view(np.uint8))
    least, full = code.min_overlap, code.full_overlap
    return [discounted(counts[n], counts[shifts + n], least, full) for n in range(shifts)]


def discounted(differing: int, shared: int, min_overlap: float, full_overlap: int) -> float:
    """From counts of bits. The gallery's kernel compiles this very function."""
    if shared < min_overlap:
        return math.inf
    weight = shared if shared > full_overlap else full_overlap
    return 0.5 - (0.5 * shared - differing) / math.sqrt(shared * float(weight))


def _count_bits(rows: np.ndarray) -> list[int]:
    """By row. NumPy 1.26 cannot count bits, but OpenCV can rank rows by their distance from 0."""
    zero = np.zeros((1, rows.shape[1]), np.uint8)
    counts, order = cv2.batchDistance(
        zero, rows, cv2.CV_32S, None, None, cv2.NORM_HAMMING, len(rows)
    )
    return counts.take(order.argsort()[0]).tolist()

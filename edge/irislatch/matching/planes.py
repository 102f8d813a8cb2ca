"""How a gallery lies in memory: bit-sliced, so that one instruction serves LANES templates.

A block is (code or mask, planes, WORDS). A plane holds one bit position of all the block's
templates. The last plane stays empty, and pads the lists of planes that a probe asks for.
"""

from functools import cache

import numpy as np

from irislatch.core.jit import compiled
from irislatch.core.template import WORD_BITS, CodeFormat

LANES = 256
WORDS = LANES // WORD_BITS
CODE, MASK = 0, 1
MASKED = 2  # a probe's bit that is neither a valid 0 nor a valid 1
FIRST_TIER = 512  # planes
GROUP = 16  # pairs of planes that are added in one go


def block_shape(code: CodeFormat, words: int = WORDS) -> tuple[int, int, int]:
    return 2, code.words * WORD_BITS + 1, words


def clear_lane(block: np.ndarray, lane: int) -> None:
    block[..., lane // WORD_BITS] &= ~np.uint32(1 << lane % WORD_BITS)


@cache
def plane_positions(code: CodeFormat) -> np.ndarray:
    """Which bit of a packed template each plane holds. A search mostly reads the first planes.

    So those lie far apart, as neighboring bits say much the same, and away from the lids.
    """
    _, rows, columns = code.shape
    column, bit = np.divmod(np.arange(code.words * WORD_BITS), code.words_per_column * WORD_BITS)
    feature, row = np.divmod(bit, rows)
    # A tier is a sparse lattice over the whole iris. Each next one fills the widest gaps left.
    most_tiers = max(min(code.bits // FIRST_TIER, columns), 1)
    tiers = 1 << (most_tiers.bit_length() - 1)  # a power of two
    digits = tiers.bit_length()
    bit_reversed = np.array([int(f"{phase:0{digits}b}"[::-1], 2) for phase in range(tiers)])
    phase = (column + row * (3 * tiers // 8 | 1) + feature * (tiers // 2)) % tiers
    tier = bit_reversed[phase] // 2

    outward = (row + 0.5) / rows
    height = np.cos(2 * np.pi * (column + 0.5) / columns)
    under_a_lid = (0.4 + 0.6 * outward) * np.maximum(height, -0.68 * height) > 0.5
    rank = tier + np.round(outward, 6) + tiers * under_a_lid
    return rank.argsort(kind="stable").astype(np.int32)


@compiled
def put_templates(blocks: np.ndarray, start: int, words: np.ndarray, order: np.ndarray) -> None:
    """Write packed templates (templates, words * 2) into the empty lanes from `start` on."""
    square = np.empty((WORD_BITS, words.shape[1]), np.uint32)
    for first in range(start - start % WORD_BITS, start + len(words), WORD_BITS):
        for lane in range(WORD_BITS):
            index = first + lane - start
            for word in range(words.shape[1]):
                square[lane, word] = words[index, word] if 0 <= index < len(words) else 0
        _transpose_bits(square)
        number, place = divmod(first // WORD_BITS, blocks.shape[3])
        block = blocks[number]
        for plane, position in enumerate(order):
            for part in (CODE, MASK):
                word = 2 * (position >> 5) + part
                block[part, plane, place] |= square[position & 31, word]


@compiled
def _transpose_bits(square: np.ndarray) -> None:
    """Each column is 32 by 32 bits. Swap their corners, then the corners of each quarter."""
    low = np.uint32(0xFFFF)
    for size in (16, 8, 4, 2, 1):
        for row in range(WORD_BITS):
            if not row & size:
                upper = square[row]
                lower = square[row + size]
                for word in range(len(upper)):
                    swapped = ((upper[word] >> size) ^ lower[word]) & low
                    upper[word] ^= swapped << size
                    lower[word] ^= swapped
        low = np.uint32(low ^ (low << (size // 2)))


@compiled
def list_planes(
    probe: np.ndarray, order: np.ndarray, step: int, max_shift: int, span: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each shift, the planes where the probe has a valid 0 and a valid 1; and how many.

    `step` is the bits in a column. Planes are given as offsets in words. With a `span` of 2, a
    list serves two shifts, and has the bits that are the same in both.
    """
    size = len(order)
    shifts = 2 * max_shift // span + 1
    kinds = np.empty(3 * size, np.uint8)  # 0, 1 or MASKED, three times around the iris
    for position in range(size):
        code = probe[position >> 5, CODE]
        mask = probe[position >> 5, MASK]
        kind = (code >> (position & 31)) & 1 if (mask >> (position & 31)) & 1 else MASKED
        kinds[position] = kinds[size + position] = kinds[2 * size + position] = kind
    for position in range(3 * size - step if span == 2 else 0):
        kinds[position] = kinds[position] if kinds[position] == kinds[position + step] else MASKED

    planes = np.empty((shifts, 2, size + GROUP), np.int32)
    counts = np.empty((shifts, 2), np.int32)
    longest = 0
    for shift in range(shifts):
        turned = kinds[size + (shift * span - max_shift) * step :]
        at_zero = planes[shift, 0]
        at_one = planes[shift, 1]
        zeros = ones = np.uint64(0)
        for plane in range(size):
            kind = turned[np.uint32(order[plane])]
            # With no branch to mispredict: an entry is kept only if its count moves on.
            at_zero[zeros] = at_one[ones] = plane * WORDS
            zeros = zeros + np.uint64(kind == 0)
            ones = ones + np.uint64(kind == 1)
        counts[shift, 0] = zeros
        counts[shift, 1] = ones
        longest = max(longest, counts[shift, 0], counts[shift, 1])
    for shift in range(shifts):
        for bit in range(2):
            for entry in range(counts[shift, bit], longest + GROUP):
                planes[shift, bit, entry] = size * WORDS
    return planes, counts

"""The CPU matcher.

A block holds LANES templates word by word, as (words, code or mask, LANES). One vector then has
the same word of every template, the probe's word is broadcast, and nothing is summed across lanes.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
RUN = 31  # words whose bits can be counted in bytes: 31 * 8 < 256
DIFFERING, SHARED = 0, 1

compiled = njit(cache=True, nogil=True, error_model="numpy")


@intrinsic
def _count_run(
    _: Any, block: Any, probe: Any, offset: Any, start: Any, stop: Any, counts: Any
) -> Any:
    """Add the differing and shared bits of block[start:stop] and probe[offset:] to `counts`.

    LLVM's generic byte-wise ctpop becomes VPOPCNTB on AVX-512, CNT on ARM and PSHUFB on AVX2.
    """
    words, octets = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.IntType(8), 4 * LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, probe, counts = (
            context.make_array(signature.args[n])(context, builder, arguments[n]).data
            for n in (0, 1, 5)
        )
        offset, start, stop = arguments[2:5]
        popcount = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(octets, [octets]), f"llvm.ctpop.v{4 * LANES}i8"
        )

        def pair_at(array: Any, row: Any, element: Any) -> list[Any]:
            pair = builder.bitcast(array, ir.ArrayType(element, 2).as_pointer())
            return [builder.gep(pair, [row, cgutils.int32_t(part)]) for part in (0, 1)]

        def broadcast(word: Any) -> Any:
            first = builder.insert_element(words(None), word, cgutils.int32_t(0))
            return builder.shuffle_vector(first, first, words(None))

        sums = [cgutils.alloca_once_value(builder, octets(None)) for _ in (DIFFERING, SHARED)]
        with cgutils.for_range(builder, stop, start) as loop:
            code, mask = (builder.load(p, align=4) for p in pair_at(block, loop.index, words))
            turned = pair_at(probe, builder.add(loop.index, offset), cgutils.int32_t)
            probe_code, probe_mask = (broadcast(builder.load(p)) for p in turned)
            shared = builder.and_(mask, probe_mask)
            differing = builder.and_(shared, builder.xor(code, probe_code))
            for total, bits in zip(sums, (differing, shared), strict=True):
                counted = builder.call(popcount, [builder.bitcast(bits, octets)])
                builder.store(builder.add(builder.load(total), counted), total)

        for total, target in zip(sums, pair_at(counts, cgutils.intp_t(0), words), strict=True):
            packed, count = (
                builder.bitcast(builder.load(total), words),
                builder.load(target, align=4),
            )
            for bit in range(0, 32, 8):
                octet = builder.and_(
                    builder.lshr(packed, words([bit] * LANES)), words([255] * LANES)
                )
                count = builder.add(count, octet)
            builder.store(count, target, align=4)

    return types.void(block, probe, types.intp, types.intp, types.intp, counts), generate


@compiled
def scan(
    blocks: np.ndarray,
    probe: np.ndarray,
    step: int,
    max_shift: int,
    min_overlap: float,
    full_overlap: float,
    distances: np.ndarray,
) -> None:
    """Fill distances[block, lane] with each template's least distance over all shifts.

    `step` is the words in a column. Overlaps are in bits.
    """
    words, margin = len(probe), max_shift * step
    wrapped = np.empty((words + 2 * margin, 2), np.uint32)
    for word in range(len(wrapped)):
        for part in range(2):
            wrapped[word, part] = probe[(word - margin + words) % words, part]

    counts = np.empty((2, LANES), np.int32)
    for index in range(len(blocks)):
        block, best = blocks[index], distances[index]
        for lane in range(LANES):
            best[lane] = np.inf
        for offset in range(0, 2 * margin + 1, step):
            counts.fill(0)
            for start in range(0, words, RUN):
                _count_run(block, wrapped, offset, start, min(start + RUN, words), counts)
            for lane in range(LANES):
                shared = float(counts[SHARED, lane])
                agreement = shared - 2 * counts[DIFFERING, lane]
                distance = 0.5 - 0.5 * agreement / np.sqrt(shared * max(shared, full_overlap))
                best[lane] = min(best[lane], distance if shared >= min_overlap else np.inf)

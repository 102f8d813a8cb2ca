"""A gallery's bits in main memory, and the threads that scan them."""

import math
from collections.abc import Callable
from itertools import chain

import numpy as np

from irislatch.core.parallel import Result, on_all_cores
from irislatch.core.template import CodeFormat, Template
from irislatch.matching.kernel import find_blocks, score_all
from irislatch.matching.planes import (
    LANES,
    block_shape,
    clear_lane,
    plane_positions,
    put_templates,
)
from irislatch.matching.queries import query_for, shortcut_for

# The gallery grows by segments, so it never copies itself, and threads share it out by them.
# The system commits a segment's pages only as they fill.
SEGMENT_BYTES = 32 * 2**20
CACHE_LINE = 64
SHARED_FROM = 8  # segments; the first pass is through fewer before threads have paid for starting


class Blocks:
    """Templates in numbered slots."""

    def __init__(self, format: CodeFormat, threads: int | None) -> None:
        self.format, self.size, self._threads = format, 0, threads
        self._segment_blocks = max(SEGMENT_BYTES // (LANES * format.packed_bytes), 1)
        self._segment_slots = self._segment_blocks * LANES
        self._segments: list[np.ndarray] = []

    def append(self, packed: bytes) -> None:
        words = np.frombuffer(packed, "<u4").reshape(-1, 2 * self.format.words)
        while len(words):
            if not (start := self.size % self._segment_slots):
                self._segments.append(self._new_segment())
            fitting, words = np.split(words, [self._segment_slots - start])
            put_templates(self._segments[-1], start, fitting, plane_positions(self.format))
            self.size += len(fitting)

    def clear(self, slot: int) -> None:
        block, lane = divmod(slot % self._segment_slots, LANES)
        clear_lane(self._segments[slot // self._segment_slots][block], lane)

    def close(self) -> None:
        self._segments.clear()

    def distances(self, probe: Template) -> np.ndarray:
        size, query = self.size, query_for(self.format, probe)
        distances = np.empty((math.ceil(size / LANES), LANES))

        def score(first: int, blocks: np.ndarray) -> None:
            score_all(blocks, query, distances[first : first + len(blocks)])

        self._each_segment(size, score, shared_from=2)
        return distances.ravel()[:size]

    def shortlist(self, probe: Template, within: float) -> tuple[np.ndarray, np.ndarray]:
        """Slots and their exact distances: those within reach, and a few to rank after them."""
        query = query_for(self.format, probe)
        shortcut = shortcut_for(query, probe, within)

        def search(first: int, blocks: np.ndarray) -> list[tuple[int, np.ndarray]]:
            found = find_blocks(blocks, query, shortcut)
            found[0] |= first == 0
            scored = []
            for index in found.nonzero()[0].tolist():
                score_all(blocks[index : index + 1], query, distances := np.empty((1, LANES)))
                scored.append((first + index, distances[0]))
            return scored

        by_segment = self._each_segment(self.size, search, SHARED_FROM)
        numbers, distances = zip(*chain.from_iterable(by_segment), strict=True)
        slots = np.array(numbers)[:, None] * LANES + np.arange(LANES)
        return slots.ravel(), np.concatenate(distances)

    def _each_segment(
        self, size: int, work: Callable[[int, np.ndarray], Result], shared_from: int
    ) -> list[Result]:
        """`work` gets the number of a segment's first block, and its blocks that are in use."""
        used = math.ceil(size / LANES)

        def run(first: int) -> Result:
            return work(first, self._segments[first // self._segment_blocks][: used - first])

        firsts = range(0, used, self._segment_blocks)
        return list(on_all_cores(run, firsts, self._threads if len(firsts) >= shared_from else 1))

    def _new_segment(self) -> np.ndarray:
        shape = (self._segment_blocks, *block_shape(self.format))
        memory = np.zeros(4 * math.prod(shape) + CACHE_LINE, np.uint8)
        aligned = memory[-memory.ctypes.data % CACHE_LINE :][: len(memory) - CACHE_LINE]
        return aligned.view(np.uint32).reshape(shape)

"""A gallery's bits in main memory, and the threads that scan them."""

import math
from collections.abc import Callable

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
from irislatch.matching.queries import first_pass_query_for, query_for

# The gallery grows by segments, so it never copies itself, and threads share it out by them.
# The system commits a segment's pages only as they fill.
SEGMENT_BYTES = 32 * 2**20
CACHE_LINE = 64
# With fewer segments than these, starting threads costs more than it saves.
MIN_SEGMENTS_FOR_THREADS = 2
MIN_SEGMENTS_FOR_FIRST_PASS_THREADS = 8


class Blocks:
    """Templates in numbered slots."""

    def __init__(self, format: CodeFormat, threads: int | None) -> None:
        self.format = format
        self.size = 0
        self._threads = threads
        self._segment_blocks = max(SEGMENT_BYTES // (LANES * format.packed_bytes), 1)
        self._segment_slots = self._segment_blocks * LANES
        self._segments: list[np.ndarray] = []

    def append(self, packed: bytes) -> None:
        words = np.frombuffer(packed, "<u4").reshape(-1, 2 * self.format.words)
        while len(words):
            start = self.size % self._segment_slots
            if start == 0:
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
        size = self.size
        query = query_for(self.format, probe)
        distances = np.empty((math.ceil(size / LANES), LANES))

        def score(first: int, blocks: np.ndarray) -> None:
            score_all(blocks, query, distances[first : first + len(blocks)])

        self._each_segment(size, score, MIN_SEGMENTS_FOR_THREADS)
        return distances.ravel()[:size]

    def shortlist(self, probe: Template, within: float) -> tuple[np.ndarray, np.ndarray]:
        """Slots and their exact distances: the first block, and each that has a near template."""
        query = query_for(self.format, probe)
        first_pass = first_pass_query_for(query, probe, within)

        def search(first: int, blocks: np.ndarray) -> list[tuple[int, np.ndarray]]:
            found = find_blocks(blocks, query, first_pass)
            if first == 0:
                found[0] = True  # so that there are candidates even when nothing is near
            scored = []
            for index in found.nonzero()[0].tolist():
                distances = np.empty((1, LANES))
                score_all(blocks[index : index + 1], query, distances)
                scored.append((first + index, distances[0]))
            return scored

        numbers = []
        distances = []
        for scored in self._each_segment(self.size, search, MIN_SEGMENTS_FOR_FIRST_PASS_THREADS):
            for number, block_distances in scored:
                numbers.append(number)
                distances.append(block_distances)
        slots = np.array(numbers)[:, None] * LANES + np.arange(LANES)
        return slots.ravel(), np.concatenate(distances)

    def _each_segment(
        self, size: int, work: Callable[[int, np.ndarray], Result], min_segments_for_threads: int
    ) -> list[Result]:
        """`work` gets the number of a segment's first block, and its blocks that are in use."""
        used = math.ceil(size / LANES)

        def run(first: int) -> Result:
            return work(first, self._segments[first // self._segment_blocks][: used - first])

        firsts = range(0, used, self._segment_blocks)
        threads = self._threads if len(firsts) >= min_segments_for_threads else 1
        return list(on_all_cores(run, firsts, threads))

    def _new_segment(self) -> np.ndarray:
        shape = (self._segment_blocks, *block_shape(self.format))
        size = 4 * math.prod(shape)
        memory = np.zeros(size + CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % CACHE_LINE
        aligned = memory[start : start + size]
        return aligned.view(np.uint32).reshape(shape)

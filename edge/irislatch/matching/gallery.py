"""Many templates, laid out for the matcher."""

import math
import os
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from irislatch.errors import IrisError
from irislatch.matching.kernel import LANES, scan
from irislatch.template import MIN_OVERLAP, CodeFormat, Template

# The gallery grows by segments, so it never copies itself, and threads share it out by them.
SEGMENT_BLOCKS = 512
SEGMENT = SEGMENT_BLOCKS * LANES


class Comparison(NamedTuple):
    distance: float  # 0 for equal codes, near 0.45 for strangers, inf for too little overlap


class Candidate(NamedTuple):
    key: Hashable
    distance: float


def compare(template: Template, other: Template) -> Comparison:
    """The masked Hamming distance at the best shift, discounted for a small overlap."""
    template.format.require_same(other.format)
    words = other.words
    block, distances = np.zeros((1, *words.shape, LANES), np.uint32), np.empty((1, LANES))
    block[0, ..., 0] = words
    _scan(block, template, distances)
    return Comparison(distances.item(0))


class Gallery:
    """Templates under keys. A key may have several. Uses all cores unless `threads` says less."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise IrisError(f"threads must be at least 1, not {threads}")
        self._threads = threads or os.cpu_count() or 1
        self._format: CodeFormat | None = None
        self._keys: list[Hashable] = []
        self._segments: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: Hashable, template: Template) -> None:
        self._format = self._format or template.format
        self._format.require_same(template.format)
        words, place = template.words, len(self) % SEGMENT
        if place == 0:
            self._segments.append(np.zeros((SEGMENT_BLOCKS, *words.shape, LANES), np.uint32))
        self._segments[-1][place // LANES, ..., place % LANES] = words
        self._keys.append(key)

    def distances(self, probe: Template, *, first: int | None = None) -> np.ndarray:
        """The distance to every template, or to the `first` few, in the order added."""
        (self._format or probe.format).require_same(probe.format)
        size = len(range(len(self))[:first])
        distances = np.empty((math.ceil(size / LANES), LANES))

        def fill(first_block: int) -> None:
            part = distances[first_block : first_block + SEGMENT_BLOCKS]
            _scan(self._segments[first_block // SEGMENT_BLOCKS][: len(part)], probe, part)

        starts = range(0, len(distances), SEGMENT_BLOCKS)
        if self._threads > 1 and len(starts) > 1:
            with ThreadPoolExecutor(self._threads) as pool:
                list(pool.map(fill, starts))
        else:
            for start in starts:
                fill(start)
        return distances.ravel()[:size]

    def search(self, probe: Template, top: int = 5) -> list[Candidate]:
        """The nearest keys, nearest first, each once. Leaves out what cannot be compared."""
        if top < 1:
            raise IrisError(f"top must be at least 1, not {top}")
        distances = self.distances(probe)
        nearest: dict[Hashable, float] = {}
        count = 0
        while len(nearest) < top and count < len(distances):
            count = min(4 * max(count, top), len(distances))
            limit = np.partition(distances, count - 1)[count - 1]
            within = np.flatnonzero((distances <= limit) & (distances < np.inf))
            for index in within[distances[within].argsort(kind="stable")].tolist():
                nearest.setdefault(self._keys[index], distances.item(index))
        return [Candidate(*entry) for entry in nearest.items()][:top]


def _scan(blocks: np.ndarray, probe: Template, distances: np.ndarray) -> None:
    code = probe.format
    overlaps = MIN_OVERLAP * code.bits, float(code.full_overlap)
    scan(blocks, probe.words, code.words_per_column, code.max_shift, *overlaps, distances)

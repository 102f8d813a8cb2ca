"""The CPU matcher: exact distances for blocks of templates, and a first pass that skips most."""

import numpy as np

from irislatch.matching.counters import (
    TREE_LEVELS,
    add_differing,
    add_differing_and_shared,
    drop_above,
    prefetch,
    read_counts,
)
from irislatch.matching.pair import discounted
from irislatch.matching.planes import GROUP, LANES, WORDS, compiled
from irislatch.matching.queries import Query, Shortcut

FIRST_PASS_LEVELS = 10  # count up to 1,023
TILE = 6  # groups whose planes stay in the first-level cache for all shifts
LINE = 16  # words in a cache line
LINES_AHEAD = 16  # of the next block, asked for with each shift of this one

_discounted = compiled(discounted)


@compiled
def score_all(blocks: np.ndarray, query: Query, distances: np.ndarray) -> None:
    for index in range(len(blocks)):
        _score(blocks[index], query, 0, len(query.planes), distances[index])


@compiled
def find_blocks(blocks: np.ndarray, query: Query, shortcut: Shortcut) -> np.ndarray:
    """Which blocks hold a template within reach."""
    planes, counts, span, stages, within = shortcut
    found, distances = np.empty(len(blocks), np.bool_), np.empty(LANES)
    counter = np.empty((len(planes), 1, FIRST_PASS_LEVELS, WORDS), np.uint32)
    dropped = np.empty((len(planes), WORDS), np.uint32)
    for index in range(len(blocks)):
        block, found[index] = blocks[index], False
        counter.fill(0)
        dropped.fill(0)
        for test in range(len(planes)):
            for line in range(span * LINES_AHEAD):
                prefetch(block, block.size + (test * span * LINES_AHEAD + line) * LINE)
            available, done, ruled_out = min(counts[test, 0], counts[test, 1]) // GROUP, 0, False
            for stage in range(len(stages)):
                groups = stages[stage, 0] // (2 * GROUP)
                if ruled_out or groups > available:
                    break
                add_differing(block, planes, counter, test, done, groups)
                done, ruled_out = groups, drop_above(counter, test, stages[stage, 1], dropped)
            if not ruled_out:
                _score(
                    block, query, test * span, min((test + 1) * span, len(query.planes)), distances
                )
                for lane in range(LANES):
                    if (
                        distances[lane] <= within
                        and not dropped[test, lane >> 5] >> (lane & 31) & 1
                    ):
                        found[index] = True
    return found


@compiled
def _score(block: np.ndarray, query: Query, first: int, last: int, best: np.ndarray) -> None:
    """Each lane's least distance over the shifts from `first` up to `last`."""
    planes, counts, min_overlap, full_overlap = query
    longest, levels = 0, TREE_LEVELS
    for shift in range(first, last):
        longest = max(longest, counts[shift, 0], counts[shift, 1])
    while 1 << levels <= 2 * longest:
        levels += 1
    counters = np.empty((last, 2, levels, WORDS), np.uint32)
    counters.fill(0)
    groups, ahead = -(-longest // GROUP), block.size
    for start in range(0, groups, TILE):
        for shift in range(first, last):
            for _ in range(LINES_AHEAD if last - first == len(planes) else 0):
                prefetch(block, ahead := ahead + LINE)
            add_differing_and_shared(
                block, planes, counters, shift, start, min(start + TILE, groups)
            )

    totals = np.empty((2, LANES), np.int32)
    best.fill(np.inf)
    for shift in range(first, last):
        for kind in range(2):
            for word in range(WORDS):
                read_counts(counters, shift, kind, word, totals)
        for lane in range(LANES):
            distance = _discounted(totals[0, lane], totals[1, lane], min_overlap, full_overlap)
            best[lane] = min(best[lane], distance)

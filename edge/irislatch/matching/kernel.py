"""The CPU matcher: exact distances for blocks of templates, and a first pass that skips most."""

import numpy as np

from irislatch.core.jit import compiled, inlined
from irislatch.matching.counters import (
    FIRST_PASS_PREFETCHES,
    PREFETCHES,
    TREE_LEVELS,
    add_differing,
    add_differing_and_shared,
    drop_above,
    read_counts,
)
from irislatch.matching.pair import discounted
from irislatch.matching.planes import GROUP, LANES, WORDS
from irislatch.matching.queries import Query, Shortcut

FIRST_PASS_LEVELS = 11  # count up to 2,047
TILE = 6  # groups whose planes stay in the first-level cache for all shifts
LINE = 16  # words in a cache line

_discounted = compiled(discounted)


@compiled
def score_all(blocks: np.ndarray, query: Query, distances: np.ndarray) -> None:
    for index in range(len(blocks)):
        # A literal 0 would have `_score` compiled a second time.
        _score(blocks[index], query, np.intp(0), len(query.planes), distances[index])


@compiled
def find_blocks(blocks: np.ndarray, query: Query, shortcut: Shortcut) -> np.ndarray:
    """Which blocks hold a template within reach."""
    pair_planes, pair_counts, paired, single, within, _ = shortcut
    planes, counts, shifts = query.planes, query.counts, len(query.planes)
    found, distances = np.empty(len(blocks), np.bool_), np.empty(LANES)
    counter = np.empty((shifts, 1, FIRST_PASS_LEVELS, WORDS), np.uint32)
    gone, dropped = np.empty((shifts, WORDS), np.uint32), np.empty((shifts, WORDS), np.uint32)
    # Whichever test comes first fetches a share of the next block, in its first stage.
    tests, bits = (len(pair_planes), paired[0, 0]) if len(paired) else (shifts, single[0, 0])
    share = shortcut.usual_words // tests
    fetch = share, share // (bits // (2 * GROUP) * FIRST_PASS_PREFETCHES) + 1
    late = (0, 0) if len(paired) else fetch
    for index in range(len(blocks)):
        block, found[index] = blocks[index], False
        for pair in range(len(pair_planes)):
            for word in range(WORDS):
                gone[pair, word] = 0
            if _rules_out(block, pair_planes, pair_counts, pair, paired, counter, gone, fetch):
                continue
            for shift in range(2 * pair, min(2 * pair + 2, shifts)):
                for word in range(WORDS):
                    dropped[shift, word] = gone[pair, word]
                if not _rules_out(block, planes, counts, shift, single, counter, dropped, late):
                    _score(block, query, shift, shift + 1, distances)
                    for lane in range(LANES):
                        is_dropped = dropped[shift, lane >> 5] >> (lane & 31) & 1
                        found[index] |= distances[lane] <= within and not is_dropped
    return found


@inlined
def _rules_out(
    block: np.ndarray,
    planes: np.ndarray,
    counts: np.ndarray,
    test: int,
    stages: np.ndarray,
    counter: np.ndarray,
    dropped: np.ndarray,
    fetch: tuple[int, int],
) -> bool:
    """Add the lanes that fail a stage to dropped[test]. Is that all of them?"""
    share, stride = fetch
    for level in range(FIRST_PASS_LEVELS):
        for word in range(WORDS):
            counter[test, 0, level, word] = 0
    available, done, is_out = min(counts[test, 0], counts[test, 1]) // GROUP, 0, False
    for stage in range(len(stages)):
        groups = stages[stage, 0] // (2 * GROUP)
        if is_out or groups > available:
            break
        add_differing(block, planes, counter, test, done, groups, block.size + test * share, stride)
        done, is_out = groups, drop_above(counter, test, stages[stage, 1], dropped)
    return is_out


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
    groups, stride = -(-longest // GROUP), LINE * (last - first == len(planes))
    for start in range(0, groups, TILE):
        for shift in range(first, last):
            ahead = block.size + (start * (last - 1) + shift * TILE) * PREFETCHES * stride
            add_differing_and_shared(
                block, planes, counters, shift, start, min(start + TILE, groups), ahead, stride
            )

    totals = np.empty((2, LANES), np.int32)
    best.fill(np.inf)
    for shift in range(first, last):
        for kind in range(2):
            for word in range(WORDS):
                read_counts(counters, shift, kind, word, totals)
        for lane in range(LANES):
            differing, shared = float(totals[0, lane]), float(totals[1, lane])
            distance = _discounted(differing, shared, min_overlap, float(full_overlap))
            best[lane] = min(best[lane], distance)

"""The CPU matcher: exact distances for blocks of templates, and a first pass that skips most.

docs/matching.md works through an example.
"""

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
from irislatch.matching.queries import FirstPassQuery, Query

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
def find_blocks(blocks: np.ndarray, query: Query, first_pass: FirstPassQuery) -> np.ndarray:
    """Which blocks hold a template that passes every stage and is no farther than `within`."""
    pair_planes, pair_counts, paired, single, within, usual_words = first_pass
    planes, counts, _, _ = query
    shifts = len(planes)
    found = np.empty(len(blocks), np.bool_)
    distances = np.empty(LANES)
    counter = np.empty((shifts, 1, FIRST_PASS_LEVELS, WORDS), np.uint32)
    pair_dropped = np.empty((shifts, WORDS), np.uint32)
    dropped = np.empty((shifts, WORDS), np.uint32)
    # Whichever test comes first fetches a share of the next block, in its first stage.
    if len(paired):
        tests = len(pair_planes)
        bits = paired[0, 0]
    else:
        tests = shifts
        bits = single[0, 0]
    share = usual_words // tests
    stride = share // (bits // (2 * GROUP) * FIRST_PASS_PREFETCHES) + 1
    pair_fetch = (share, stride)
    single_fetch = (0, 0) if len(paired) else pair_fetch
    for index in range(len(blocks)):
        block = blocks[index]
        found[index] = False
        for pair in range(len(pair_planes)):
            for word in range(WORDS):
                pair_dropped[pair, word] = 0
            if _drops_all(
                block, pair_planes, pair_counts, pair, paired, counter, pair_dropped, pair_fetch
            ):
                continue
            for shift in range(2 * pair, min(2 * pair + 2, shifts)):
                for word in range(WORDS):
                    dropped[shift, word] = pair_dropped[pair, word]
                if not _drops_all(
                    block, planes, counts, shift, single, counter, dropped, single_fetch
                ):
                    _score(block, query, shift, shift + 1, distances)
                    for lane in range(LANES):
                        is_dropped = dropped[shift, lane >> 5] >> (lane & 31) & 1
                        found[index] |= distances[lane] <= within and not is_dropped
    return found


@inlined
def _drops_all(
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
    available = min(counts[test, 0], counts[test, 1]) // GROUP
    done = 0
    all_dropped = False
    for stage in range(len(stages)):
        groups = stages[stage, 0] // (2 * GROUP)
        if all_dropped or groups > available:
            break
        add_differing(block, planes, counter, test, done, groups, block.size + test * share, stride)
        done = groups
        all_dropped = drop_above(counter, test, stages[stage, 1], dropped)
    return all_dropped


@compiled
def _score(block: np.ndarray, query: Query, first: int, last: int, best: np.ndarray) -> None:
    """Each lane's least distance over the shifts from `first` up to `last`."""
    planes, counts, min_overlap, full_overlap = query
    longest = 0
    levels = TREE_LEVELS
    for shift in range(first, last):
        longest = max(longest, counts[shift, 0], counts[shift, 1])
    while 1 << levels <= 2 * longest:
        levels += 1
    counters = np.empty((last, 2, levels, WORDS), np.uint32)
    counters.fill(0)
    groups = -(-longest // GROUP)
    is_every_shift = last - first == len(planes)
    stride = LINE if is_every_shift else 0  # only a full scan prefetches the next block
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
            differing = float(totals[0, lane])
            shared = float(totals[1, lane])
            distance = _discounted(differing, shared, min_overlap, float(full_overlap))
            best[lane] = min(best[lane], distance)

"""When a search may give up on a template: a sequential test on the probe's valid bits."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

PAIRED_BELOW = 0.28  # nearer mates are found by the bits on which two neighboring shifts agree
MATE_MARGIN, STRANGER_MARGIN = 2.4, 2.6  # spreads


class Statistics(NamedTuple):
    """Of the count of differing bits, measured on subjects set aside from training."""

    agreement: float  # a mate's when the gallery's mask is ignored, over what its distance says
    spreads: dict[int, tuple[float, float]]  # a mate's and a stranger's, after so many bits


BY_SPAN = {
    1: Statistics(0.965, {256: (7.2, 9.3), 384: (10, 12), 512: (12, 15), 768: (17, 21)}),
    2: Statistics(1.02, {128: (6.4, 6.5), 192: (8, 8.2), 384: (14, 14), 512: (19, 17.5)}),
}


class FirstPass(NamedTuple):
    span: int  # shifts that one test covers
    stages: np.ndarray  # rows of (bits, limit): more differing bits rule the template out


@lru_cache(maxsize=16)
def first_pass(within: float) -> FirstPass:
    """The quickest test that keeps mates up to a distance of `within`."""
    span = 2 if within < PAIRED_BELOW else 1
    agreement, spreads = BY_SPAN[span]
    stages: list[tuple[int, int]] = []
    for bits, (mate, stranger) in spreads.items():
        expected = bits * (0.5 - agreement * (0.5 - max(within, 0)))
        margin = MATE_MARGIN + 0.2 * len(stages)  # each test is one more chance to lose the mate
        limit = math.floor(expected + margin * mate)
        if limit < bits / 2 - STRANGER_MARGIN * stranger:  # else it is not worth its time
            stages.append((bits, limit))
    return FirstPass(span, np.array(stages, np.int64).reshape(-1, 2))

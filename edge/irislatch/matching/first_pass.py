"""When a search may give up on a template: sequential tests on the probe's valid bits.

A test is rows of (bits, limit), its stages: more differing bits than the limit drop the template.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

# Margins are in spreads. A mate's depends on `within`: many more lie just under a tight threshold.
MARGIN_DISTANCES = (0.25, 0.32)
MATE_MARGINS = (2.6, 2.0)
STRANGER_MARGIN = 2.6
PAIRED_BELOW = 0.28
STEPS = 2000


class Statistics(NamedTuple):
    """Of the count of differing bits, measured on set-aside subjects up to 768 bits."""

    agreement: float  # a mate's when the gallery's mask is ignored, over what its distance says
    spreads: dict[int, tuple[float, float]]  # a mate's and a stranger's, after so many bits


PAIRED = Statistics(1.02, {128: (6.4, 6.4), 192: (8, 8.1), 384: (14, 13.9)})
SINGLE = Statistics(
    0.965, {256: (7.2, 9.2), 384: (10, 12.2), 512: (12, 15.4), 768: (17, 21.4), 1024: (20, 27)}
)


class FirstPass(NamedTuple):
    paired: np.ndarray  # for two neighboring shifts at once, on the bits where they agree
    single: np.ndarray  # then for each shift


def first_pass(within: float) -> FirstPass:
    """The quickest tests that keep mates up to a distance of `within`."""
    # Thresholds move a little with every enrollment, so they share the tests of the next step up.
    return _first_pass(math.ceil(min(max(within, 0), 1) * STEPS) / STEPS)


@cache
def _first_pass(within: float) -> FirstPass:
    single = _stages(SINGLE, within)
    if within < PAIRED_BELOW:
        return FirstPass(_stages(PAIRED, within), single)
    return FirstPass(np.empty((0, 2), np.int64), single)


def _stages(statistics: Statistics, within: float) -> np.ndarray:
    stages: list[tuple[int, int]] = []
    for bits, (mate_spread, stranger_spread) in statistics.spreads.items():
        expected = bits * (0.5 - statistics.agreement * (0.5 - within))
        # Each stage is one more chance to lose the mate.
        margin = float(np.interp(within, MARGIN_DISTANCES, MATE_MARGINS)) + 0.1 * len(stages)
        limit = math.floor(expected + margin * mate_spread)
        drops_most_strangers = limit < bits / 2 - STRANGER_MARGIN * stranger_spread
        if drops_most_strangers:
            stages.append((bits, limit))
    return np.array(stages, np.int64).reshape(-1, 2)

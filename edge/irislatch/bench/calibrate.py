"""Fit the curve from false match rate to distance."""

from collections.abc import Sequence
from math import comb

import numpy as np

from irislatch.bench.curves import Curves
from irislatch.bench.scores import EDGES, Scores
from irislatch.calibration import Calibration
from irislatch.errors import IrisError

RATES = [float(f"1e{power}") for power in range(-15, -1)]
MIN_PAIRS = 100
MIN_TAIL_PAIRS = 10
UNSEEN_CAMERA = 2  # thresholds aim this many times below the rate that they promise


def fit_calibration(cameras: Sequence[Scores]) -> Calibration:
    """A straight line in the logarithm of the rate: real tails are heavier than a normal one.

    The best measured camera gives the slope, and the line passes under every camera's points.
    """
    tails = [_measured_tail(scores) for scores in cameras]
    rates, distances = min(tails, key=lambda tail: tail[0][0])
    slope = np.polyfit(np.log(rates), distances, 1)[0]
    level = min((distances - slope * np.log(rates)).min() for rates, distances in tails)
    line = (level + slope * np.log(np.divide(RATES, UNSEEN_CAMERA))).clip(-1, 0.5)
    return Calibration(tuple(RATES), tuple(line.round(4).tolist()), float(f"{rates[0]:.1g}"))


def _measured_tail(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Rates and their distances, as far down as the set can show."""
    if scores.impostor_pairs < MIN_PAIRS:
        raise IrisError(
            f"Calibration needs {MIN_PAIRS} comparable pairs of different eyes from each camera,"
            f" and has {scores.impostor_pairs}: train for longer, or on more subjects"
        )
    # Many pictures of the same two eyes are one coincidence, not many.
    eye_pairs = comb(len({sample.identity for sample in scores.samples}), 2)
    lowest = max(MIN_TAIL_PAIRS / scores.impostor_pairs, 1 / eye_pairs)
    curves, rates = Curves.of(scores), np.geomspace(lowest, min(100 * lowest, 0.5), 12)
    return rates, EDGES[[max(curves.edge_at(rate), 0) for rate in rates]]

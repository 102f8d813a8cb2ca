"""Fit the curve from false match rate to distance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irislatch.core.calibration import Calibration
from irislatch.core.errors import IrisError
from irislatch.evaluation.accuracy.scores import EDGES, Scores

RATES = [float(f"1e{power}") for power in range(-15, -1)]
MIN_PAIRS = 100
MIN_TAIL_PAIRS = 10
# Thresholds aim this many times below the rate that they promise.
UNSEEN_CAMERA = 4
UNSEEN_PEOPLE = 2


class Tail(NamedTuple):
    """A straight line in the logarithm of the rate: real tails are heavier than a normal one."""

    level: float
    slope: float
    measured_down_to: float

    @classmethod
    def of(cls, cameras: Sequence[Scores]) -> "Tail":
        """The best measured camera gives the slope, and the line passes under every camera."""
        points = [_measured_points(scores) for scores in cameras]
        rates, distances = min(points, key=lambda each: each[0][0])
        slope = max(np.polyfit(np.log(rates), distances, 1)[0], 1e-4)
        level = min((distances - slope * np.log(rates)).min() for rates, distances in points)
        return cls(float(level), float(slope), float(f"{rates[0]:.1g}"))

    def rate_at(self, distance: float) -> float:
        return math.exp(min((distance - self.level) / self.slope, 0))


def fit_calibration(cameras: Sequence[Scores], margin: float = UNSEEN_CAMERA) -> Calibration:
    tail = Tail.of(cameras)
    line = (tail.level + tail.slope * np.log(np.divide(RATES, margin))).clip(-1, 0.5)
    return Calibration(tuple(RATES), tuple(line.round(4).tolist()), tail.measured_down_to)


def lowest_rate(scores: Scores) -> float:
    """That the set can show. Many pictures of the same two eyes are one coincidence, not many."""
    eye_pairs = math.comb(len({sample.identity for sample in scores.samples}), 2)
    return max(MIN_TAIL_PAIRS / max(scores.impostor_pairs, 1), 1 / max(eye_pairs, 1))


def _measured_points(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Rates and their distances, as far down as the set can show."""
    if scores.impostor_pairs < MIN_PAIRS:
        raise IrisError(
            f"Calibration needs {MIN_PAIRS} comparable pairs of different eyes from each camera,"
            f" and has {scores.impostor_pairs}: use more subjects, or a better trained bundle"
        )
    lowest = lowest_rate(scores)
    rates = np.geomspace(lowest, min(100 * lowest, 0.5), 12)
    edges = np.searchsorted(scores.fmr, rates, side="right") - 1
    return rates, EDGES[edges.clip(0)]

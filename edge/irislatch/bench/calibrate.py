"""Fit the curve from false match rate to distance."""

from collections.abc import Sequence

import numpy as np

from irislatch.bench.curves import Curves
from irislatch.bench.scores import EDGES, Scores
from irislatch.calibration import Calibration
from irislatch.errors import IrisError

RATES = [float(f"1e{power}") for power in range(-15, -1)]
MIN_PAIRS = 100
MIN_TAIL_PAIRS = 10


def fit_calibration(cameras: Sequence[Scores]) -> Calibration:
    """At each rate, the strictest distance that any camera asks for."""
    distances = np.min([_fit_tail(scores) for scores in cameras], axis=0).clip(-1, 0.5)
    measured = MIN_TAIL_PAIRS / max(scores.impostor_pairs for scores in cameras)
    return Calibration(tuple(RATES), tuple(distances.round(4).tolist()), float(f"{measured:.1g}"))


def _fit_tail(scores: Scores) -> np.ndarray:
    """A straight line in the logarithm of the rate: real tails are heavier than a normal one."""
    if scores.impostor_pairs < MIN_PAIRS:
        raise IrisError(
            f"Calibration needs {MIN_PAIRS} comparable pairs of different eyes from each camera,"
            f" and has {scores.impostor_pairs}: train for longer, or on more subjects"
        )
    curves, lowest = Curves.of(scores), MIN_TAIL_PAIRS / scores.impostor_pairs
    measured = np.geomspace(lowest, min(300 * lowest, 0.3), 12)
    distances = EDGES[[max(curves.edge_at(rate), 0) for rate in measured]]
    return np.polyval(np.polyfit(np.log(measured), distances, 1), np.log(RATES))

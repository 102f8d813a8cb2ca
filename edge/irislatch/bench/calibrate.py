"""Fit the curve from false match rate to distance."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from irislatch.bench.scores import EDGES, Scores
from irislatch.calibration import Calibration
from irislatch.errors import IrisError

RATES = [float(f"1e{power}") for power in range(-15, -1)]
MIN_PAIRS = 100
MIN_TAIL_PAIRS = 10


def fit_calibration(cameras: Sequence[Scores], shifts: int) -> Calibration:
    """At each rate, the strictest distance that any camera asks for."""
    distances = np.min([_fit_tail(scores, shifts) for scores in cameras], axis=0)
    measured = MIN_TAIL_PAIRS / max(scores.impostor_pairs for scores in cameras)
    return Calibration(tuple(RATES), tuple(distances.round(4).tolist()), float(f"{measured:.1g}"))


def _fit_tail(scores: Scores, shifts: int) -> np.ndarray:
    """The best of several normal scores is a straight line against the probit of its rate."""
    if scores.impostor_pairs < MIN_PAIRS:
        raise IrisError(
            f"Calibration needs {MIN_PAIRS} comparable pairs of different eyes from each camera,"
            f" and has {scores.impostor_pairs}: train for longer, or on more subjects"
        )

    def probits(rates: Sequence[float]) -> np.ndarray:
        return np.array([NormalDist().inv_cdf(rate / shifts) for rate in rates])

    lowest = MIN_TAIL_PAIRS / scores.impostor_pairs
    measured = np.geomspace(lowest, max(0.01, min(30 * lowest, 0.5)), 12).tolist()
    line = np.polyfit(probits(measured), EDGES[[scores.edge_at(rate) for rate in measured]], 1)
    return np.polyval(line, probits(RATES))

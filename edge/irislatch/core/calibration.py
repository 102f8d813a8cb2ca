"""From the false match rate that a user asks for to the distance that gives it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from irislatch.core.errors import IrisError


@dataclass(frozen=True)
class Calibration:
    """Points on the curve, from the lowest rate up."""

    rates: tuple[float, ...]
    distances: tuple[float, ...]
    measured_down_to: float  # the curve is extrapolated below this rate

    def __post_init__(self) -> None:
        if len(self.rates) < 2 or len(self.rates) != len(self.distances):
            raise ValueError("rates and distances must pair up")
        if not all(low < high for low, high in pairwise((0, *self.rates, 1))):
            raise ValueError("rates must rise, between 0 and 1")
        if not all(low <= high for low, high in pairwise((-1, *self.distances, 0.5))):
            raise ValueError("distances must not fall, nor pass 0.5")

    def threshold(self, fmr: float) -> float:
        lowest = self.rates[0]
        highest = self.rates[-1]
        if not lowest <= fmr <= highest:
            raise IrisError(f"The false match rate must be {lowest:g} to {highest:g}, not {fmr:g}")
        return float(np.interp(math.log(fmr), np.log(self.rates), self.distances))

    def no_looser_than(self, other: "Calibration") -> "Calibration":
        """At the rates that both cover."""
        lowest = max(self.rates[0], other.rates[0])
        highest = min(self.rates[-1], other.rates[-1])
        rates = sorted({rate for rate in self.rates + other.rates if lowest <= rate <= highest})
        if len(rates) < 2:
            raise IrisError("The two calibrations have no false match rates in common")
        # Rounded, so that a curve that is nowhere looser comes back equal to itself.
        distances = (round(min(self.threshold(rate), other.threshold(rate)), 10) for rate in rates)
        return replace(self, rates=tuple(rates), distances=tuple(distances))

    def tightened_by(self, step: float) -> "Calibration":
        distances = (max(round(each - step, 4), -1) for each in self.distances)
        return replace(self, distances=tuple(distances))

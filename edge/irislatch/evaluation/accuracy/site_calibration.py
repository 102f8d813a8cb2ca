"""What a site's own images justify doing to the thresholds, and what that costs."""

import math
from dataclasses import dataclass

import numpy as np

from irislatch.core.calibration import Calibration
from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import IrisError
from irislatch.evaluation.accuracy.calibrate import (
    MIN_TAIL_PAIRS,
    UNSEEN_PEOPLE,
    fit_calibration,
    lowest_rate,
)
from irislatch.evaluation.accuracy.figures import false_matches
from irislatch.evaluation.accuracy.label_errors import SUSPECT_FMR, likely_label_errors
from irislatch.evaluation.accuracy.scores import Scores

# A curve fitted to a set that cannot show this rate is mostly that set's noise.
FIT_FROM = 1e-4
ENOUGH_EYES = 150  # with three images each
CHECKED_RATES = 1e-3, 1e-4, 1e-5, DEFAULT_FMR
BY_CHANCE = 1e-3  # matches that are less likely than this show that a threshold is too loose
CLEARANCE = 0.001  # between a threshold and the stranger that it must keep out


@dataclass(frozen=True)
class Cost:
    """What one threshold does on the set."""

    threshold: float
    fnmr: float  # refusals counted
    false_matches: int

    @classmethod
    def of(cls, scores: Scores, threshold: float) -> "Cost":
        fnmr = float(np.mean(scores.genuine["distance"] > threshold))
        return cls(threshold, fnmr, false_matches(scores, threshold))


def calibrate_site(scores: Scores, current: Calibration) -> Calibration:
    """A large set gets its own curve. A small one can only shut out strangers that it saw match."""
    suspects = likely_label_errors(scores, current.threshold(SUSPECT_FMR))
    if suspects:
        raise IrisError(
            f"Correct the labels first, as they would spoil the fit: {suspects[0].message}."
            f" `irislatch evaluate` lists all {len(suspects)}. If the labels are right, strangers"
            " match on this camera, and it must not be used until the cause is found"
        )
    if not len(scores.genuine):
        raise IrisError("Calibration needs two images of some eyes, to show what it costs owners")
    is_fitted = is_large_enough(scores)
    curve = fit_calibration([scores], UNSEEN_PEOPLE) if is_fitted else current
    # A fit follows the bulk of the near pairs, and can pass over a few that are nearer still.
    step = max(_step_needed(scores, rate, curve.threshold(rate)) for rate in CHECKED_RATES)
    if not is_fitted and not step:
        raise IrisError(_too_small(scores, current.threshold(DEFAULT_FMR)))
    return curve.tightened_by(step)


def is_large_enough(scores: Scores) -> bool:
    return float(f"{lowest_rate(scores):.1g}") <= FIT_FROM  # rounded as `measured_down_to` is


def _step_needed(scores: Scores, rate: float, threshold: float) -> float:
    """How far a threshold must fall to keep its promise here; 0 if chance explains the matches."""
    tail = scores.impostor_tail
    promised = rate * scores.impostor_pairs
    eyes = {
        frozenset((scores.samples[first].identity, scores.samples[second].identity))
        for first, second, _ in tail[tail["distance"] <= threshold].tolist()
    }
    if _chance_of_at_least(len(eyes), promised) > BY_CHANCE:
        return 0
    return threshold - float(tail["distance"][int(promised)]) + CLEARANCE


def _chance_of_at_least(count: int, mean: float) -> float:
    """For rare events that happen independently."""
    if not count:
        return 1
    return 1 - sum(math.exp(n * math.log(mean) - mean - math.lgamma(n + 1)) for n in range(count))


def _too_small(scores: Scores, threshold: float) -> str:
    eyes = len({sample.identity for sample in scores.samples})
    finding = "No stranger in it matches at the default threshold"
    matches = false_matches(scores, threshold)
    if matches:
        finding = (
            f"Strangers match at the default threshold in {matches:,} of its pairs, which chance"
            " could explain: `irislatch evaluate --html` shows the pictures"
        )
    return (
        f"The set is too small to calibrate on, so nothing was changed: it has {eyes:,} eyes and"
        f" {scores.impostor_pairs:,} usable pairs of different eyes, and needs about {ENOUGH_EYES}"
        f" eyes ({ENOUGH_EYES // 2} people) with three images each, which make"
        f" {MIN_TAIL_PAIRS / FIT_FROM:,.0f} pairs. {finding}"
    )

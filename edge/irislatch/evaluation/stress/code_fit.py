"""Fit the calibrated generator to real templates."""

from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from rich.progress import Progress

from irislatch.core.errors import IrisError
from irislatch.core.template import Template
from irislatch.datasets.manifest import Sample
from irislatch.evaluation.accuracy.scores import EDGES, Scores, score_pairs
from irislatch.matching.pair import distances_by_shift
from irislatch.synthetic.calibrated_codes import REACH, SECTORS, CalibratedCodes, CodeModel
from irislatch.synthetic.population import Population, templates
from irislatch.vision.maps import shrink

MIN_EYES = 20  # fewer would leave their own outlines in the averages
MAX_TEMPLATES = 2000  # for the statistics of the bits
TAIL_RATE = 1e-4
TAIL_PAIRS = 30
FIRST_GUESS = {"twinning": 0.5, "bias": 0.12, "kinship": 0.2, "noise": 0.6, "noise_spread": 0.35}
EYES = 1500  # simulated
ROUNDS = 5
NUDGE = 0.04  # to each parameter, to measure its effect


class Summary(NamedTuple):
    genuine_mean: float
    genuine_spread: float
    impostor_mean: float
    impostor_spread: float
    impostor_tail: float  # the distance at the tail's rate

    @classmethod
    def of(cls, scores: Scores, rate: float) -> "Summary":
        tail = EDGES[np.searchsorted(scores.fmr, rate)]
        genuine_mean, genuine_spread = scores.genuine_moments()
        impostor_mean, impostor_spread = scores.impostor_moments()
        return cls(genuine_mean, genuine_spread, impostor_mean, impostor_spread, float(tail))


def tail_rate(scores: Scores) -> float:
    return max(TAIL_RATE, TAIL_PAIRS / scores.impostor_pairs)


def simulate(codes: Population, eyes: int, samples: int = 2) -> Scores:
    names = [Sample(Path(), str(eye), "left") for _ in range(samples) for eye in range(eyes)]
    made: list[Template] = []
    for sample in range(samples):
        made += templates(codes, range(eyes), sample)
    return score_pairs(names, made)


def agreement(real: Scores, synthetic: Scores) -> dict[str, tuple[float, float]]:
    """Each figure, of the real and of the synthetic scores."""
    _require_enough(real)
    rate = tail_rate(real)
    of_real = Summary.of(real, rate)._asdict()
    of_synthetic = Summary.of(synthetic, rate)._asdict()
    at_real_tail = float(synthetic.fmr[np.searchsorted(real.fmr, rate)])
    figures = {name: (of_real[name], of_synthetic[name]) for name in Summary._fields}
    return figures | {"rate_at_the_real_tail": (rate, at_real_tail)}


def fit_codes(scores: Scores, outcomes: Sequence[Template | str], progress: Progress) -> CodeModel:
    """The bits give most numbers. Newton's method sets the rest, from FIRST_GUESS."""
    _require_enough(scores)
    usable = [each for each in outcomes if isinstance(each, Template)]
    some = usable[:: len(usable) // MAX_TEMPLATES + 1]
    model = CodeModel.model_validate(
        {**_bit_statistics(some), **FIRST_GUESS, "rotation": _rotation(scores, outcomes)}
    )
    real = Summary.of(scores, tail_rate(scores))
    tolerances = np.array([0.01, real.genuine_spread / 10, 0.01, real.impostor_spread / 10, 0.004])

    def model_with(parameters: np.ndarray) -> CodeModel:
        named = dict(zip(FIRST_GUESS, parameters.round(4).tolist(), strict=True))
        return model.model_copy(update=named)

    def errors(parameters: np.ndarray) -> np.ndarray:
        simulated = simulate(CalibratedCodes(model_with(parameters)), EYES)
        return np.subtract(Summary.of(simulated, tail_rate(scores)), real) / tolerances

    parameters = np.array(list(FIRST_GUESS.values()))
    for turn in progress.track(range(ROUNDS), description="fit"):
        now = errors(parameters)
        if turn % 2 == 0:
            nudged = [errors(parameters + NUDGE * one) for one in np.eye(len(parameters))]
            slopes = ((np.array(nudged) - now) / NUDGE).T
        step = np.linalg.lstsq(slopes, now, rcond=None)[0].clip(-0.25, 0.25)
        parameters = (parameters - step).clip(0.02, [0.95, 0.9, 0.9, 9, 2])
    return model_with(parameters)


def _require_enough(scores: Scores) -> None:
    eyes = {each.identity for n, each in enumerate(scores.samples) if n not in scores.refusals}
    if len(eyes) < MIN_EYES or len(scores.compared_mates) < MIN_EYES:
        raise IrisError(
            f"This needs usable images of {MIN_EYES} eyes, and {MIN_EYES} genuine pairs"
        )


def _bit_statistics(real: list[Template]) -> dict[str, object]:
    code = np.array([t.code for t in real])
    mask = np.array([t.mask for t in real])
    visibility = shrink(mask.mean((0, 1)), (4, SECTORS))
    unoccluded = min(float(np.quantile(visibility, 0.95)), 0.999)
    normal = NormalDist()
    steps = [normal.cdf(spreads) for spreads in np.linspace(-3, 3, 13)]
    open_shares = np.quantile(mask.mean((1, 2, 3)), steps) / unoccluded
    return {
        "code": real[0].format,
        "column_taps": _taps(code, mask),
        "row_taps": _taps(code.swapaxes(2, 3), mask.swapaxes(2, 3)),
        "fragile_band": round(normal.inv_cdf(1 - unoccluded / 2), 3),
        "visibility": visibility.round(2).tolist(),
        "open_shares": open_shares.clip(0, 1).round(3).tolist(),
    }


def _taps(code: np.ndarray, mask: np.ndarray) -> list[float]:
    """The filter whose output's signs are as alike along the last axis as these bits are."""
    alike = np.zeros(4 * REACH)
    for lag in range(min(2 * REACH, code.shape[-1])):
        near = np.s_[..., : code.shape[-1] - lag]
        far = np.s_[..., lag:]
        seen = mask[near] | mask[far]  # fragile bits count too, but not what a lid hides
        alike[lag] = 2 * np.mean(code[near] == code[far], where=seen) - 1
    spectrum = np.fft.hfft(np.sin(np.pi / 2 * alike))
    return np.fft.ifft(np.sqrt(spectrum.clip(0))).real[: REACH + 1].round(3).tolist()


def _rotation(scores: Scores, outcomes: Sequence[Template | str]) -> float:
    usable = {n: each for n, each in enumerate(outcomes) if isinstance(each, Template)}
    turns = []
    for first, second, _ in scores.compared_mates[:MAX_TEMPLATES].tolist():
        by_shift = distances_by_shift(usable[first], usable[second])
        turns.append(np.argmin(by_shift) - usable[first].format.max_shift)
    return round(float(np.sqrt(np.mean(np.square(turns)) / 2)), 2)

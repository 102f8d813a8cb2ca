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
TAIL_RATE, TAIL_PAIRS = 1e-4, 30
KNOBS = {"twinning": 0.5, "bias": 0.12, "kinship": 0.2, "noise": 0.6, "noise_spread": 0.35}
EYES = 1500  # simulated
ROUNDS = 5


class Summary(NamedTuple):
    genuine_mean: float
    genuine_spread: float
    impostor_mean: float
    impostor_spread: float
    impostor_tail: float  # the distance at the tail's rate

    @classmethod
    def of(cls, scores: Scores, rate: float) -> "Summary":
        tail = EDGES[np.searchsorted(scores.fmr, rate)]
        return cls(*scores.genuine_moments(), *scores.impostor_moments(), float(tail))


def tail_rate(scores: Scores) -> float:
    return max(TAIL_RATE, TAIL_PAIRS / scores.impostor_pairs)


def simulate(codes: Population, eyes: int, samples: int = 2) -> Scores:
    names = [Sample(Path(), str(eye), "left") for _ in range(samples) for eye in range(eyes)]
    return score_pairs(names, [t for n in range(samples) for t in templates(codes, range(eyes), n)])


def agreement(real: Scores, synthetic: Scores) -> dict[str, tuple[float, float]]:
    """Each figure, of the real and of the synthetic scores."""
    _require_enough(real)
    rate = tail_rate(real)
    summaries = Summary.of(real, rate), Summary.of(synthetic, rate)
    at_real_tail = float(synthetic.fmr[np.searchsorted(real.fmr, rate)])
    figures = dict(zip(Summary._fields, zip(*summaries, strict=True), strict=True))
    return figures | {"rate_at_the_real_tail": (rate, at_real_tail)}


def fit_codes(scores: Scores, outcomes: Sequence[Template | str], progress: Progress) -> CodeModel:
    """The bits give most numbers. Newton's method sets the rest, from the guesses in KNOBS."""
    _require_enough(scores)
    usable = [each for each in outcomes if isinstance(each, Template)]
    some = usable[:: len(usable) // MAX_TEMPLATES + 1]
    model = CodeModel.model_validate(
        {**_bit_statistics(some), **KNOBS, "rotation": _rotation(scores, outcomes)}
    )

    def with_knobs(knobs: np.ndarray) -> CodeModel:
        return model.model_copy(update=dict(zip(KNOBS, knobs.round(4).tolist(), strict=True)))

    def errors(knobs: np.ndarray) -> np.ndarray:
        made = Summary.of(simulate(CalibratedCodes(with_knobs(knobs)), EYES), tail_rate(scores))
        return np.subtract(made, real) / tolerances

    real = Summary.of(scores, tail_rate(scores))
    tolerances = np.array([0.01, real.genuine_spread / 10, 0.01, real.impostor_spread / 10, 0.004])
    knobs = np.array(list(KNOBS.values()))
    for turn in progress.track(range(ROUNDS), description="fit"):
        now = errors(knobs)
        if turn % 2 == 0:
            slopes = np.array([(errors(knobs + 0.04 * one) - now) / 0.04 for one in np.eye(5)]).T
        step = np.linalg.lstsq(slopes, now, rcond=None)[0].clip(-0.25, 0.25)
        knobs = (knobs - step).clip(0.02, [0.95, 0.9, 0.9, 9, 2])
    return with_knobs(knobs)


def _require_enough(scores: Scores) -> None:
    eyes = {each.identity for n, each in enumerate(scores.samples) if n not in scores.refusals}
    if len(eyes) < MIN_EYES or len(scores.compared_mates) < MIN_EYES:
        raise IrisError(
            f"This needs usable images of {MIN_EYES} eyes, and {MIN_EYES} genuine pairs"
        )


def _bit_statistics(real: list[Template]) -> dict[str, object]:
    code, mask = np.array([t.code for t in real]), np.array([t.mask for t in real])
    visibility = shrink(mask.mean((0, 1)), (4, SECTORS))
    firm, normal = min(float(np.quantile(visibility, 0.95)), 0.999), NormalDist()
    steps = [normal.cdf(spreads) for spreads in np.linspace(-3, 3, 13)]
    open_shares = np.quantile(mask.mean((1, 2, 3)), steps) / firm
    return {
        "code": real[0].format,
        "column_taps": _taps(code, mask),
        "row_taps": _taps(code.swapaxes(2, 3), mask.swapaxes(2, 3)),
        "fragile_band": round(normal.inv_cdf(1 - firm / 2), 3),
        "visibility": visibility.round(2).tolist(),
        "open_shares": open_shares.clip(0, 1).round(3).tolist(),
    }


def _taps(code: np.ndarray, mask: np.ndarray) -> list[float]:
    """The filter whose output's signs are as alike along the last axis as these bits are."""
    alike = np.zeros(4 * REACH)
    for lag in range(min(2 * REACH, code.shape[-1])):
        near, far = np.s_[..., : code.shape[-1] - lag], np.s_[..., lag:]
        seen = mask[near] | mask[far]  # fragile bits count too, but not what a lid hides
        alike[lag] = 2 * np.mean(code[near] == code[far], where=seen) - 1
    spectrum = np.fft.hfft(np.sin(np.pi / 2 * alike))
    return np.fft.ifft(np.sqrt(spectrum.clip(0))).real[: REACH + 1].round(3).tolist()


def _rotation(scores: Scores, outcomes: Sequence[Template | str]) -> float:
    usable = {n: each for n, each in enumerate(outcomes) if isinstance(each, Template)}
    turns = [
        np.argmin(distances_by_shift(usable[first], usable[second]))
        - usable[first].format.max_shift
        for first, second, _ in scores.compared_mates[:MAX_TEMPLATES].tolist()
    ]
    return round(float(np.sqrt(np.mean(np.square(turns)) / 2)), 2)

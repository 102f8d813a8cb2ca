"""The figures of a bundle on a labeled set."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from irislatch.core.decision import DEFAULT_FMR
from irislatch.evaluation.accuracy.curves import Curves, resample_subjects
from irislatch.evaluation.accuracy.scores import EDGES, Scores

RATES = {"1e-3": 1e-3, "1e-4": 1e-4, "1e-5": 1e-5}
MIN_FALSE_MATCHES = 3  # a rate is quoted only if the impostor pairs allow this many
RESAMPLES = 400
REJECTED_SHARES = [percent / 100 for percent in range(31)]


@dataclass(frozen=True)
class Rate:
    """A fraction, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2%} ({self.low:.2%} to {self.high:.2%})"


@dataclass(frozen=True)
class Accuracy:
    """A refused image fails all of its genuine pairs, and its rank-1 search."""

    images: int
    subjects: int
    refusals: dict[str, int]
    genuine_pairs: int
    impostor_pairs: int
    eer: Rate
    fnmr_at_fmr: dict[str, Rate | None]  # None where there are too few pairs to say
    d_prime: float | None
    rank1: float
    default_threshold: float
    fnmr_at_default: float
    false_matches_at_default: int
    fmr_at_threshold: dict[str, float]  # what the bundle's threshold for each rate really gives

    def rows(self) -> list[tuple[str, str]]:
        def quoted(name: str) -> str:
            needed = round(MIN_FALSE_MATCHES / RATES[name])
            return str(self.fnmr_at_fmr[name] or f"not quoted: needs {needed:,} impostor pairs")

        refused = "".join(f"; {count} {reason}" for reason, count in self.refusals.items())
        default = f"the default threshold, {self.default_threshold:.3f}"
        rows = [
            ("Images", f"{self.images:,} of {self.subjects:,} subjects"),
            ("Refused", f"{sum(self.refusals.values())}{refused}"),
            ("Pairs", f"{self.genuine_pairs:,} genuine, {self.impostor_pairs:,} impostor"),
            ("EER", str(self.eer)),
        ]
        rows += [(f"FNMR at FMR {name}", quoted(name)) for name in RATES]
        rows += [
            ("d-prime", "not defined" if self.d_prime is None else f"{self.d_prime:.2f}"),
            ("Rank-1", f"{self.rank1:.2%}"),
            (f"FNMR at {default}", f"{self.fnmr_at_default:.2%}"),
        ]
        for name, rate in self.fmr_at_threshold.items():
            rows.append((f"FMR at the bundle's threshold for {name}", f"{rate:.1e}"))
        rows.append(("False matches at the default", f"{self.false_matches_at_default:,}"))
        return rows


def measure_accuracy(scores: Scores, threshold: Callable[[float], float]) -> Accuracy:
    curves = Curves.of(scores)
    default_threshold = threshold(DEFAULT_FMR)

    def figures(curves: Curves) -> list[float]:
        return [curves.eer(), *map(curves.fnmr_at, RATES.values())]

    resampled = [figures(each) for each in resample_subjects(scores, RESAMPLES)]
    lows, highs = np.quantile(resampled, [0.025, 0.975], axis=0).tolist()
    # Resampling cannot show errors that never happened; the rule of three bounds those.
    unseen = min(3 / len(scores.genuine), 1)
    eer, *fnmrs = (
        Rate(value, min(low, value), max(high, value, unseen))
        for value, low, high in zip(figures(curves), lows, highs, strict=True)
    )
    return Accuracy(
        images=len(scores.samples),
        subjects=len({sample.subject for sample in scores.samples}),
        refusals=dict(Counter(scores.refusals.values())),
        genuine_pairs=len(scores.genuine),
        impostor_pairs=scores.impostor_pairs,
        eer=eer,
        fnmr_at_fmr={
            name: fnmr if supports(scores, RATES[name]) else None
            for name, fnmr in zip(RATES, fnmrs, strict=True)
        },
        d_prime=d_prime(scores),
        rank1=_rank1(scores),
        default_threshold=default_threshold,
        fnmr_at_default=float(np.mean(scores.genuine["distance"] > default_threshold)),
        false_matches_at_default=false_matches(scores, default_threshold),
        fmr_at_threshold={
            name: false_matches(scores, threshold(rate)) / scores.impostor_pairs
            for name, rate in RATES.items()
        },
    )


def false_matches(scores: Scores, threshold: float) -> int:
    """Exact within the tail, and from the histogram past it."""
    in_bins = scores.impostor_bins[threshold >= EDGES].sum()
    return int(max(np.sum(scores.impostor_tail["distance"] <= threshold), in_bins))


def error_versus_reject(
    scores: Scores, qualities: Sequence[float], threshold: float
) -> dict[float, float]:
    """The FNMR that is left without a share of the genuine pairs: those with the poorest image."""
    pairs = scores.genuine
    quality = np.array(qualities)
    order = np.minimum(quality[pairs["first"]], quality[pairs["second"]]).argsort(kind="stable")
    failed = pairs["distance"][order] > threshold
    return {share: float(failed[int(share * len(failed)) :].mean()) for share in REJECTED_SHARES}


def supports(scores: Scores, fmr: float) -> bool:
    return scores.impostor_pairs >= round(MIN_FALSE_MATCHES / fmr)


def d_prime(scores: Scores) -> float | None:
    """How many of their own spreads the two distributions lie apart, over compared pairs."""
    if not len(scores.compared_mates) or not scores.impostor_pairs:
        return None
    genuine_mean, genuine_spread = scores.genuine_moments()
    impostor_mean, impostor_spread = scores.impostor_moments()
    pooled = math.hypot(genuine_spread, impostor_spread) / math.sqrt(2)
    return (impostor_mean - genuine_mean) / pooled if pooled else None


def nearest_mates(scores: Scores) -> np.ndarray:
    """For each sample, the distance to the nearest other image of its eye; NaN if it has none."""
    nearest = np.full(len(scores.samples), np.nan)
    for side in ("first", "second"):
        np.fmin.at(nearest, scores.genuine[side], scores.genuine["distance"])
    return nearest


def _rank1(scores: Scores) -> float:
    """Each image is searched among all the others."""
    mates = nearest_mates(scores)
    has_mate = ~np.isnan(mates)
    return float(np.mean(mates[has_mate] < scores.nearest_impostor[has_mate]))

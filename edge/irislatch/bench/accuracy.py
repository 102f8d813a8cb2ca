"""Error rates of a bundle on a labeled set."""

from dataclasses import dataclass

import numpy as np

from irislatch.bench.scores import EDGES, Scores
from irislatch.errors import IrisError, Reason

RATES = (1e-3, 1e-4, 1e-5)
MIN_FALSE_MATCHES = 3  # a rate is quoted only if the impostor pairs allow this many


@dataclass(frozen=True)
class Accuracy:
    """Rates are fractions. A refused image fails all of its genuine pairs."""

    images: int
    refusals: dict[Reason, int]
    genuine_pairs: int
    impostor_pairs: int
    eer: float
    fnmr_at_fmr: dict[str, float | None]  # None where there are too few pairs to say
    default_threshold: float
    fnmr_at_default: float
    false_matches_at_default: int


def measure_accuracy(scores: Scores, default_threshold: float) -> Accuracy:
    if not scores.genuine_pairs or not scores.impostor_pairs:
        raise IrisError("Error rates need two images of one eye, and usable images of two eyes")
    fnmr = scores.fnmr()
    default = int(np.searchsorted(EDGES, default_threshold, side="right")) - 1

    def fnmr_at(fmr: float) -> float | None:
        is_supported = fmr * scores.impostor_pairs >= MIN_FALSE_MATCHES
        return float(fnmr[scores.edge_at(fmr)]) if is_supported else None

    return Accuracy(
        images=scores.images,
        refusals=scores.refusals,
        genuine_pairs=scores.genuine_pairs,
        impostor_pairs=scores.impostor_pairs,
        eer=float(np.maximum(fnmr, scores.fmr()).min()),
        fnmr_at_fmr={f"{fmr:.0e}".replace("e-0", "e-"): fnmr_at(fmr) for fmr in RATES},
        default_threshold=default_threshold,
        fnmr_at_default=float(fnmr[default]),
        false_matches_at_default=int(scores.impostor[: default + 1].sum()),
    )

"""Error rates against the threshold, as measured and with the subjects resampled."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.evaluation.accuracy.scores import EDGES, NEVER, Scores, bin_of, number_by


class Curves(NamedTuple):
    """One rate for each of EDGES."""

    fmr: np.ndarray
    fnmr: np.ndarray

    @classmethod
    def of(cls, scores: Scores) -> "Curves":
        if not len(scores.genuine):
            raise IrisError("Error rates need an eye with two images, and the set has none")
        if not scores.impostor_pairs:
            raise IrisError(
                "Error rates need usable images of two eyes, and the set has no such pair"
                f" ({len(scores.refusals)} of {len(scores.samples)} images were refused)"
            )
        matched = _up_to_each_edge(bin_of(scores.genuine["distance"]))
        return cls(scores.fmr, 1 - matched / len(scores.genuine))

    def edge_at(self, fmr: float) -> int:
        """The loosest threshold whose false match rate is at most `fmr`; -1 if none is."""
        return int(np.searchsorted(self.fmr, fmr, side="right")) - 1

    def fnmr_at(self, fmr: float) -> float:
        edge = self.edge_at(fmr)
        return float(self.fnmr[edge]) if edge >= 0 else 1.0

    def eer(self) -> float:
        """The lowest rate that both errors can be held to at once."""
        return float(np.maximum(self.fmr, self.fnmr).min())


def resample_subjects(scores: Scores, count: int) -> Iterator[Curves]:
    """A bootstrap over people. Pairs of one person fail together, so they are no fair sample."""
    subjects = number_by(scores.samples, lambda sample: sample.subject)
    people = subjects.max() + 1
    tail = scores.impostor_tail
    measured = Curves.of(scores)
    usable = np.bincount(np.delete(subjects, list(scores.refusals)), minlength=people)
    genuine_bins = bin_of(scores.genuine["distance"])
    tail_bins = bin_of(tail["distance"])
    owners = subjects[scores.genuine["first"]]
    first = subjects[tail["first"]]
    second = subjects[tail["second"]]
    mates = np.bincount(owners[genuine_bins < NEVER], minlength=people)
    own_impostors = usable * (usable - 1) / 2 - mates  # a person's left eye against their right
    # Past the tail, so many pairs count that resampling hardly moves the rate.
    in_tail = np.arange(len(EDGES)) < tail_bins[-1]

    def impostor_pairs(draws: np.ndarray) -> float:
        images = draws * usable
        return (images.sum() ** 2 - (images**2).sum()) / 2 + draws @ own_impostors

    share_compared = scores.impostor_pairs / impostor_pairs(np.ones(people))
    rng = np.random.default_rng(0)
    for _ in range(count):
        draws = np.bincount(rng.integers(people, size=people), minlength=people)
        genuine = draws[owners]
        impostor = impostor_pairs(draws)
        if genuine.any() and impostor:
            weights = draws[first] * np.where(first == second, 1, draws[second])
            fmr = _up_to_each_edge(tail_bins, weights) / (share_compared * impostor)
            fnmr = 1 - _up_to_each_edge(genuine_bins, genuine) / genuine.sum()
            yield Curves(np.maximum.accumulate(np.where(in_tail, fmr, measured.fmr)), fnmr)


def _up_to_each_edge(bins: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.bincount(bins, weights, minlength=NEVER + 1)[:NEVER].cumsum()

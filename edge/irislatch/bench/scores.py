"""Encode a labeled set, and compare all of its pairs."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import comb

import numpy as np
from rich.progress import Progress

from irislatch.encoder import Encoder
from irislatch.errors import CaptureRejected, Reason
from irislatch.manifest import Sample
from irislatch.matching.gallery import Gallery
from irislatch.template import Template

BINS = 20_000  # over distances from 0 to 1
EDGES = np.arange(BINS + 1) / BINS


@dataclass(frozen=True)
class Scores:
    """Histograms, so that memory does not grow with the pairs.

    genuine[n] counts the pairs at or below EDGES[n] and above the edge before. A pair with a
    refused image, or too little overlap, is in no bin: it can never match.
    """

    images: int
    refusals: dict[Reason, int]
    genuine: np.ndarray
    impostor: np.ndarray
    genuine_pairs: int  # compared or not

    @property
    def impostor_pairs(self) -> int:
        """Only those that were compared, so that refusals cannot flatter the false match rate."""
        return int(self.impostor.sum())

    def fnmr(self) -> np.ndarray:
        """At each of EDGES as the threshold."""
        return 1 - self.genuine.cumsum() / self.genuine_pairs

    def fmr(self) -> np.ndarray:
        return self.impostor.cumsum() / self.impostor_pairs

    def edge_at(self, fmr: float) -> int:
        """The loosest threshold, as an index of EDGES, whose false match rate is at most `fmr`."""
        return max(int(np.searchsorted(self.fmr(), fmr, side="right")) - 1, 0)


def score_all_pairs(encoder: Encoder, samples: Sequence[Sample], progress: Progress) -> Scores:
    def encode(sample: Sample) -> Template | Reason:
        try:
            return encoder.encode(sample.path)
        except CaptureRejected as rejected:
            return rejected.reason

    numbers = {identity: n for n, identity in enumerate({sample.identity for sample in samples})}
    gallery, identities = Gallery(), np.empty(len(samples), int)
    counts, refusals = np.zeros((2, BINS + 2), int), Counter[Reason]()
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        outcomes = progress.track(pool.map(encode, samples), len(samples), description="compare")
        for sample, outcome in zip(samples, outcomes, strict=True):
            if isinstance(outcome, Template):
                bins = np.minimum(np.ceil(gallery.distances(outcome) * BINS), BINS + 1).astype(int)
                is_impostor = identities[: len(gallery)] != numbers[sample.identity]
                np.add.at(counts, (is_impostor.view(np.uint8), bins), 1)
                identities[len(gallery)] = numbers[sample.identity]
                gallery.add(sample.path, outcome)
            else:
                refusals[outcome] += 1
    finally:
        pool.shutdown(cancel_futures=True)
    genuine_pairs = sum(comb(n, 2) for n in Counter(s.identity for s in samples).values())
    return Scores(len(samples), dict(refusals), counts[0, :-1], counts[1, :-1], genuine_pairs)

"""Proença and Neves's experiment: how well indexes find mates in each of their environments."""

from dataclasses import dataclass

import numpy as np

from irislatch.core.template import Template
from irislatch.evaluation.stress.indexes import BeaconSearch, BlockClusters, BurrowsWheelerIndex
from irislatch.matching.blocks import Blocks
from irislatch.matching.first_pass import first_pass
from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes
from irislatch.synthetic.population import templates

ENROLLED_SAMPLES = 4  # of each subject's five; the fifth is a probe
INDEXES: dict[str, type[BeaconSearch | BurrowsWheelerIndex | BlockClusters]] = {
    "Beacon Guided Search": BeaconSearch,
    "Burrows-Wheeler": BurrowsWheelerIndex,
    "Block k-means": BlockClusters,
}
PUBLISHED = {  # tau, in environments A to D
    "Beacon Guided Search": (0.999, 0.981, 0.761, 0.740),
    "Burrows-Wheeler": (0.650, 0.637, 0.588, 0.583),
    "Block k-means": (0.675, 0.651, 0.593, 0.568),
}
SEARCH_DISTANCES = (0.30, 0.33, 0.36)
LEVELS = 129  # of affinity


@dataclass(frozen=True)
class IndexResult:
    environment: str
    method: str
    hit_rate: float
    penetration: float
    tau: float
    published_tau: float | None

    def row(self) -> list[str]:
        figures = self.hit_rate, self.penetration, self.tau, self.published_tau
        cells = ["" if figure is None else f"{figure:.3f}" for figure in figures]
        return [self.environment, self.method, *cells]


def compare_indexes(subjects: int, probes: int, seed: int, name: str) -> list[IndexResult]:
    """Each method at the setting, of how much it proposes, that gives it the best tau."""
    codes = PaperCodes(ENVIRONMENTS[name], seed)
    probed = np.unique(np.arange(probes) * subjects // probes)
    eyes, samples = np.divmod(np.arange(subjects * ENROLLED_SAMPLES), ENROLLED_SAMPLES)
    gallery = templates(codes, eyes, samples)
    queries = templates(codes, probed, ENROLLED_SAMPLES)

    def result(method: str, hits: np.ndarray, penetrations: np.ndarray) -> IndexResult:
        taus = np.sqrt(hits * (1 - penetrations).clip(0))
        best = taus.argmax()
        published = dict(zip(ENVIRONMENTS, PUBLISHED.get(method, ()), strict=False))
        return IndexResult(
            environment=name,
            method=method,
            hit_rate=float(hits[best]),
            penetration=float(penetrations[best]),
            tau=float(taus[best]),
            published_tau=published.get(name),
        )

    gallery_bits = _bits(gallery)
    query_bits = _bits(queries)
    results = []
    for method, build in INDEXES.items():
        index = build(gallery_bits)
        mates = np.zeros(LEVELS)
        everyone = np.zeros(LEVELS)
        for subject, probe in zip(probed, query_bits, strict=True):
            affinity = index.affinity(probe)
            mates[affinity[eyes == subject].max()] += 1
            everyone += np.bincount(affinity, minlength=LEVELS)
        results.append(result(method, _shares_from_the_top(mates), _shares_from_the_top(everyone)))

    hits, penetrations = _our_search(gallery, queries, probed)
    results.append(result("irislatch", hits, penetrations))
    at_random = np.linspace(0, 1, 101)
    results.append(result("Chance", 1 - (1 - at_random) ** ENROLLED_SAMPLES, at_random))
    return results


def _shares_from_the_top(counts: np.ndarray) -> np.ndarray:
    """The share in the highest level of affinity, in the two highest, and so on."""
    return counts[::-1].cumsum() / counts.sum()


def _our_search(
    gallery: list[Template], probes: list[Template], probed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each distance, the hit rate and the share of the gallery that gets a full comparison."""
    blocks = Blocks(gallery[0].format, threads=1)
    blocks.append(b"".join(template.packed for template in gallery))
    hit_rates = []
    penetrations = []
    for within in SEARCH_DISTANCES:
        if not len(first_pass(within).single):
            continue  # too far for a first pass
        shortlists = [blocks.shortlist(probe, within)[0] for probe in probes]
        hits = [
            subject in slots // ENROLLED_SAMPLES
            for subject, slots in zip(probed, shortlists, strict=True)
        ]
        hit_rates.append(np.mean(hits))
        penetrations.append(np.mean([len(slots) for slots in shortlists]) / len(gallery))
    return np.array(hit_rates), np.clip(penetrations, 0, 1)


def _bits(codes: list[Template]) -> np.ndarray:
    return np.array([np.vstack(list(template.code)) for template in codes])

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
REACHES = (0.30, 0.33, 0.36)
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
        return [self.environment, self.method, *("" if x is None else f"{x:.3f}" for x in figures)]


def compare_indexes(subjects: int, probes: int, seed: int, name: str) -> list[IndexResult]:
    """Each method at the setting, of how much it proposes, that gives it the best tau."""
    codes = PaperCodes(ENVIRONMENTS[name], seed)
    asking = np.unique(np.arange(probes) * subjects // probes)
    eyes, samples = np.divmod(np.arange(subjects * ENROLLED_SAMPLES), ENROLLED_SAMPLES)
    gallery = templates(codes, eyes, samples)
    queries = templates(codes, asking, ENROLLED_SAMPLES)

    def result(method: str, hits: np.ndarray, penetrations: np.ndarray) -> IndexResult:
        taus = np.sqrt(hits * (1 - penetrations).clip(0))
        best = taus.argmax()
        published = dict(zip(ENVIRONMENTS, PUBLISHED.get(method, ()), strict=False))
        hit_rate, penetration, tau = (float(each[best]) for each in (hits, penetrations, taus))
        return IndexResult(name, method, hit_rate, penetration, tau, published.get(name))

    bits, asked, results = _bits(gallery), _bits(queries), []
    for method, build in INDEXES.items():
        index, mates, everyone = build(bits), np.zeros(LEVELS), np.zeros(LEVELS)
        for subject, probe in zip(asking, asked, strict=True):
            affinity = index.affinity(probe)
            mates[affinity[eyes == subject].max()] += 1
            everyone += np.bincount(affinity, minlength=LEVELS)
        shares = (each[::-1].cumsum() / each.sum() for each in (mates, everyone))
        results.append(result(method, *shares))
    blind = np.linspace(0, 1, 101)
    return [
        *results,
        result("irislatch", *_our_search(gallery, queries, asking)),
        result("Chance", 1 - (1 - blind) ** ENROLLED_SAMPLES, blind),
    ]


def _our_search(gallery: list[Template], probes: list[Template], asking: np.ndarray) -> np.ndarray:
    """For each reach, the hit rate and the share of the gallery that gets a full comparison."""
    blocks = Blocks(gallery[0].format, threads=1)
    blocks.append(b"".join(template.packed for template in gallery))
    figures = []
    for within in filter(lambda reach: len(first_pass(reach).single), REACHES):
        lists = [blocks.shortlist(probe, within)[0] for probe in probes]
        hits = [
            subject in slots // ENROLLED_SAMPLES
            for subject, slots in zip(asking, lists, strict=True)
        ]
        figures.append([np.mean(hits), np.mean(list(map(len, lists))) / len(gallery)])
    return np.array(figures).T.clip(0, 1)


def _bits(codes: list[Template]) -> np.ndarray:
    return np.array([np.vstack(list(template.code)) for template in codes])

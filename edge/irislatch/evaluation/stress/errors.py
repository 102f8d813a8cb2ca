"""How often a search of a synthetic gallery goes wrong."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from rich.progress import Progress

from irislatch.core.calibration import Calibration
from irislatch.core.decision import identified
from irislatch.core.parallel import Spread
from irislatch.core.template import Template
from irislatch.evaluation.accuracy.calibrate import Tail, fit_calibration
from irislatch.evaluation.stress.code_fit import simulate
from irislatch.evaluation.stress.scenario import SHARD, Scenario
from irislatch.matching.gallery import Candidate, Gallery
from irislatch.matching.pair import compare
from irislatch.synthetic.population import Population, templates

TAIL_EYES = 1000
MIN_ERRORS = 3  # fewer false positives than this say little, so the rate is extrapolated


@dataclass(frozen=True)
class Errors:
    threshold: float
    rank1: float
    fnir: float
    fpir: float
    fpir_extrapolated: bool
    false_positives: int


def impostor_tail(codes: Population) -> tuple[Tail, Calibration]:
    scores = [simulate(codes, TAIL_EYES)]
    return Tail.of(scores), fit_calibration(scores)


def measure_errors(scenario: Scenario, tail: Tail, progress: Progress, spread: Spread) -> Errors:
    nearest = _two_nearest(scenario, progress, spread)
    of_mates = nearest[: scenario.probes]
    of_strangers = nearest[scenario.probes :]

    ranked_first = 0
    missed = 0
    for (person, _), candidates in zip(scenario.mates(), of_mates, strict=True):
        if candidates and candidates[0].key == person:
            ranked_first += 1
        if identified(candidates, scenario.threshold) != [person]:
            missed += 1
    false_positives = 0
    for candidates in of_strangers:
        if len(identified(candidates, scenario.threshold)) == 1:
            false_positives += 1

    expected = -math.expm1(-scenario.templates * tail.rate_at(scenario.threshold))
    is_measured = false_positives >= MIN_ERRORS
    return Errors(
        threshold=scenario.threshold,
        rank1=ranked_first / scenario.probes,
        fnir=missed / scenario.probes,
        fpir=false_positives / scenario.probes if is_measured else expected,
        fpir_extrapolated=not is_measured,
        false_positives=false_positives,
    )


def _two_nearest(scenario: Scenario, progress: Progress, spread: Spread) -> list[list[Candidate]]:
    """For each mate, and then for each stranger.

    Shard by shard, so that neither memory nor the number of machines changes the result.
    """
    shards = scenario.shards(SHARD)
    nearest: list[list[Candidate]] = [[] for _ in range(2 * scenario.probes)]
    searched = spread(partial(_search_shard, scenario), shards)
    for found in progress.track(searched, len(shards), description=f"search {scenario.size:,}"):
        nearest = [
            sorted(so_far + more, key=lambda candidate: candidate.distance)[:2]
            for so_far, more in zip(nearest, found, strict=True)
        ]
    return nearest


def _search_shard(scenario: Scenario, people: range) -> list[list[Candidate]]:
    gallery = Gallery(threads=1)
    scenario.fill(gallery, people)

    def distance_to_search(person: int, probe: Template) -> float:
        """Rank-1 must see every stranger who is nearer than the mate, however far that is."""
        eyes, samples = np.divmod(np.arange(scenario.per_person), scenario.templates_per_eye)
        own = templates(scenario.codes, person * scenario.eyes + eyes, samples)
        return max(scenario.threshold, min(compare(probe, each).distance for each in own))

    probes = [(probe, distance_to_search(person, probe)) for person, probe in scenario.mates()]
    probes += [(probe, scenario.threshold) for probe in scenario.strangers()]
    return [gallery.search(probe, top=2, within=within) for probe, within in probes]

"""Comparing, searching and making codes. On one core, unless a row says otherwise."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from irislatch.core.parallel import core_count
from irislatch.core.template import Template
from irislatch.evaluation.speed.rig import Rig
from irislatch.evaluation.speed.timing import Timing
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.matching.gallery import Gallery
from irislatch.matching.pair import compare
from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes
from irislatch.synthetic.population import CHUNK, chunks


def matching(rig: Rig) -> Iterator[Timing]:
    probe, *others = (template for _, template in rig.scenario(rig.large).mates())
    yield rig.timed("compare", [partial(compare, probe, other) for other in others])
    bits = [partial(_plain_distance, probe, each.code, each.mask) for each in others]
    yield rig.timed("beside: NumPy, shift by shift", bits)

    generators = {"2,048-bit": PaperCodes(ENVIRONMENTS["A"]), "calibrated": rig.scenario(1).codes}
    for name, codes in generators.items():
        five_of_each = partial(codes.words, *np.divmod(np.arange(CHUNK), 5))
        yield rig.timed(f"synth, {name}", [five_of_each], CHUNK)

    for scenario in map(rig.scenario, rig.sizes):
        yield from _searches(rig, scenario, threads=1)
        if scenario.size == rig.large and core_count() > 1 and rig.options["backend"] == "cpu":
            yield from _searches(rig, scenario, core_count())
        if find_spec("faiss"):
            yield _faiss(rig, scenario)


def _searches(rig: Rig, scenario: Scenario, threads: int) -> Iterator[Timing]:
    probes = [probe for _, probe in scenario.mates()]
    where = f"{scenario.size:,}, {threads} cores" if threads > 1 else f"{scenario.size:,}"
    with Gallery(threads, backend=rig.options["backend"]) as gallery:
        scenario.fill(gallery, range(scenario.size))
        calls: dict[str, Callable[[Template], object]] = {
            "distances": gallery.distances,
            "search": gallery.search,
            "search as identify does": partial(gallery.search, top=2, within=scenario.threshold),
        }
        for name, call in calls.items():
            searches = [partial(call, probe) for probe in probes]
            yield rig.timed(f"Gallery.{name}, {where}", searches, scenario.size)


def _plain_distance(probe: Template, code: np.ndarray, mask: np.ndarray) -> float:
    both, reach, shares = np.array([probe.code, probe.mask]), probe.format.max_shift, []
    for shift in range(-reach, reach + 1):
        turned, valid = np.roll(both, shift, -1)
        shared = valid & mask
        shares.append(np.count_nonzero((turned ^ code) & shared) / (np.count_nonzero(shared) or 1))
    return float(min(shares))


def _faiss(rig: Rig, scenario: Scenario) -> Timing:
    """The same bits and shifts. It ignores masks, so it does less."""
    import faiss

    code = scenario.codes.format
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(32 * code.words)
    for *_, words in chunks(scenario.codes, range(scenario.size), 1):
        index.add(words[..., 0].copy().view(np.uint8))
    shifts = np.arange(-code.max_shift, code.max_shift + 1) * code.words_per_column
    calls = []
    for _, probe in scenario.mates():
        turned = np.array([np.roll(probe.words[:, 0], shift) for shift in shifts])
        calls.append(partial(index.search, turned.view(np.uint8), 5))
    return rig.timed(f"beside: FAISS IndexBinaryFlat, {scenario.size:,}", calls, scenario.size)

"""Comparing, searching and making codes. On one core, unless a row says otherwise."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from irislatch.core.parallel import core_count
from irislatch.core.template import Template
from irislatch.evaluation.speed.benchmark import Benchmark
from irislatch.evaluation.speed.timing import Timing
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.matching.gallery import Gallery
from irislatch.matching.pair import compare
from irislatch.synthetic.paper_codes import ENVIRONMENTS, PaperCodes
from irislatch.synthetic.population import CHUNK, chunks


def matching(bench: Benchmark) -> Iterator[Timing]:
    probe, *others = _probes(bench.scenario(bench.large))
    yield bench.timed("compare", [partial(compare, probe, other) for other in others])
    in_numpy = [partial(_plain_distance, probe, each.code, each.mask) for each in others]
    yield bench.timed("beside: NumPy, shift by shift", in_numpy)

    generators = {"2,048-bit": PaperCodes(ENVIRONMENTS["A"]), "calibrated": bench.scenario(1).codes}
    eyes, samples = np.divmod(np.arange(CHUNK), 5)  # five of each eye
    for name, codes in generators.items():
        yield bench.timed(f"synth, {name}", [partial(codes.words, eyes, samples)], CHUNK)

    for scenario in map(bench.scenario, bench.sizes):
        yield from _searches(bench, scenario, threads=1)
        if scenario.size == bench.large and core_count() > 1 and bench.options["backend"] == "cpu":
            yield from _searches(bench, scenario, core_count())
        if find_spec("faiss"):
            yield _faiss(bench, scenario)


def _probes(scenario: Scenario) -> list[Template]:
    return [probe for _, probe in scenario.mates()]


def _searches(bench: Benchmark, scenario: Scenario, threads: int) -> Iterator[Timing]:
    probes = _probes(scenario)
    where = f"{scenario.size:,}, {threads} cores" if threads > 1 else f"{scenario.size:,}"
    with Gallery(threads, backend=bench.options["backend"]) as gallery:
        scenario.fill(gallery, range(scenario.size))
        calls: dict[str, Callable[[Template], object]] = {
            "distances": gallery.distances,
            "search": gallery.search,
            "search as identify does": partial(gallery.search, top=2, within=scenario.threshold),
        }
        for name, call in calls.items():
            searches = [partial(call, probe) for probe in probes]
            yield bench.timed(f"Gallery.{name}, {where}", searches, scenario.size)


def _plain_distance(probe: Template, code: np.ndarray, mask: np.ndarray) -> float:
    code_and_mask = np.array([probe.code, probe.mask])
    max_shift = probe.format.max_shift
    shares = []
    for shift in range(-max_shift, max_shift + 1):
        turned, valid = np.roll(code_and_mask, shift, -1)
        shared = valid & mask
        shares.append(np.count_nonzero((turned ^ code) & shared) / (np.count_nonzero(shared) or 1))
    return float(min(shares))


def _faiss(bench: Benchmark, scenario: Scenario) -> Timing:
    """The same bits and shifts. It ignores masks, so it does less."""
    import faiss

    code = scenario.codes.format
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(32 * code.words)
    for _, _, words in chunks(scenario.codes, range(scenario.size), 1):
        index.add(words[..., 0].copy().view(np.uint8))
    shifts = np.arange(-code.max_shift, code.max_shift + 1) * code.words_per_column
    calls = []
    for probe in _probes(scenario):
        turned = np.array([np.roll(probe.words[:, 0], shift) for shift in shifts])
        calls.append(partial(index.search, turned.view(np.uint8), 5))
    return bench.timed(f"beside: FAISS IndexBinaryFlat, {scenario.size:,}", calls, scenario.size)

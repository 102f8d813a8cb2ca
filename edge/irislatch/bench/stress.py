"""What happens on this device with a gallery of a given size? Asked of synthetic codes."""

import math
import operator
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import psutil
from rich.progress import Progress

from irislatch.bench.calibrate import Tail, fit_calibration
from irislatch.bench.code_fit import simulate
from irislatch.calibration import Calibration
from irislatch.decision import DEFAULT_FMR, identified, search_fmr
from irislatch.errors import IrisError
from irislatch.matching.gallery import Candidate, Gallery
from irislatch.matching.pair import compare
from irislatch.parallel import Spread, on_all_cores
from irislatch.synthetic.population import CHUNK, Population, chunks, templates
from irislatch.template import Template

SHARD = 131_072  # templates
TAIL_EYES = 1000
TIMED_SEARCHES, TIMED_SECONDS = 200, 3
MIN_ERRORS = 3  # fewer false positives than this say little, so the rate is extrapolated
BYTES_PER_KEY = 56
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Scenario:
    """A gallery of `size` people. Person n has the eyes from n * eyes on."""

    codes: Population
    size: int
    eyes: int
    templates_per_eye: int
    probes: int  # of enrolled people, and as many of strangers
    calibration: Calibration
    backend: str = "cpu"  # of the timed searches

    @property
    def per_person(self) -> int:
        return self.eyes * self.templates_per_eye

    @property
    def templates(self) -> int:
        return self.size * self.per_person

    @property
    def bytes_needed(self) -> int:
        return self.templates * (self.codes.format.packed_bytes + BYTES_PER_KEY)

    @cached_property
    def threshold(self) -> float:
        return self.calibration.threshold(search_fmr(DEFAULT_FMR, self.templates, self.per_person))

    def mates(self) -> list[tuple[int, Template]]:
        """People from all over the gallery, each with a capture that was never enrolled."""
        visits = np.arange(self.probes)
        people = visits * self.size // self.probes
        eyes, samples = people * self.eyes + visits % self.eyes, self.templates_per_eye + visits
        return list(zip(people.tolist(), templates(self.codes, eyes, samples), strict=True))

    def strangers(self) -> list[Template]:
        return templates(self.codes, self.size * self.eyes + np.arange(self.probes), 0)

    def enrolled(self, people: range) -> Iterator[tuple[list[int], bytes]]:
        eyes = range(people.start * self.eyes, people.stop * self.eyes)
        for numbers, _, words in chunks(self.codes, eyes, self.templates_per_eye):
            yield (numbers // self.eyes).tolist(), words.tobytes()

    def shards(self, templates: int) -> list[range]:
        step = max(templates // self.per_person, 1)
        return [range(start, min(start + step, self.size)) for start in range(0, self.size, step)]


@dataclass(frozen=True)
class Errors:
    threshold: float
    rank1: float
    fnir: float
    fpir: float
    fpir_extrapolated: bool
    false_positives: int


@dataclass(frozen=True)
class Cost:
    median_ms: float
    p99_ms: float
    templates_per_second: float
    memory_mb: float


def impostor_tail(codes: Population) -> tuple[Tail, Calibration]:
    scores = [simulate(codes, TAIL_EYES)]
    return Tail.of(scores), fit_calibration(scores)


def measure_errors(scenario: Scenario, tail: Tail, progress: Progress, spread: Spread) -> Errors:
    """Shard by shard, so that neither memory nor the number of machines changes the result."""
    shards = scenario.shards(SHARD)
    nearest = [list[Candidate]() for _ in range(2 * scenario.probes)]
    searched = spread(partial(_search_shard, scenario), shards)
    for part in progress.track(searched, len(shards), description=f"search {scenario.size:,}"):
        for best, more in zip(nearest, part, strict=True):
            best[:] = sorted(best + more, key=lambda candidate: candidate.distance)[:2]

    people = [[person] for person, _ in scenario.mates()]
    first = [[each.key for each in best[:1]] for best in nearest]
    answers = [identified(best, scenario.threshold) for best in nearest]
    false_positives = sum(len(answer) == 1 for answer in answers[len(people) :])
    expected = -math.expm1(-scenario.templates * tail.rate_at(scenario.threshold))
    is_measured = false_positives >= MIN_ERRORS
    return Errors(
        threshold=scenario.threshold,
        rank1=sum(map(operator.eq, first, people)) / len(people),
        fnir=sum(map(operator.ne, answers, people)) / len(people),
        fpir=false_positives / scenario.probes if is_measured else expected,
        fpir_extrapolated=not is_measured,
        false_positives=false_positives,
    )


def measure_cost(scenario: Scenario, progress: Progress) -> Cost:
    """With the whole gallery in this machine's memory, searched as `identify` does."""
    with Gallery(backend=scenario.backend) as gallery:
        return _fill_and_time(gallery, scenario, progress)


def _fill_and_time(gallery: Gallery, scenario: Scenario, progress: Progress) -> Cost:
    process, shards = psutil.Process(), scenario.shards(CHUNK)
    before = process.memory_info().rss
    made = on_all_cores(lambda people: list(scenario.enrolled(people)), shards)
    for parts in progress.track(made, len(shards), description=f"fill {scenario.size:,}"):
        for keys, packed in parts:
            gallery.extend(keys, packed, scenario.codes.format)
    probes = [probe for _, probe in scenario.mates()[:: scenario.probes // TIMED_SEARCHES + 1]]
    gallery.search(probes[0], top=2, within=scenario.threshold)
    grown = max(
        process.memory_info().rss - before, len(gallery) * scenario.codes.format.packed_bytes
    )

    seconds: list[float] = []
    while len(seconds) < TIMED_SEARCHES and (len(seconds) < 20 or sum(seconds) < TIMED_SECONDS):
        start = time.perf_counter()
        gallery.search(probes[len(seconds) % len(probes)], top=2, within=scenario.threshold)
        seconds.append(time.perf_counter() - start)
    median, slow = np.quantile(seconds, [0.5, 0.99]).tolist()
    return Cost(1000 * median, 1000 * slow, len(gallery) / median, grown / 1e6)


def free_memory() -> int:
    limit = CGROUP_LIMIT.read_text().strip() if CGROUP_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().available, int(limit) if limit.isdigit() else 2**63)


def require_memory(scenario: Scenario) -> None:
    if scenario.bytes_needed > (free := free_memory()):
        raise IrisError(
            f"{scenario.size:,} people need {scenario.bytes_needed / 1e9:,.1f} GB of memory, and"
            f" {free / 1e9:.1f} GB is free. With --scheduler, error rates need no such memory"
        )


def _search_shard(scenario: Scenario, people: range) -> list[list[Candidate]]:
    gallery = Gallery(threads=1)
    for keys, packed in scenario.enrolled(people):
        gallery.extend(keys, packed, scenario.codes.format)

    def reach(person: int, probe: Template) -> float:
        """Rank-1 must see every stranger who is nearer than the mate, however far that is."""
        eyes = np.repeat(
            np.arange(scenario.eyes) + person * scenario.eyes, scenario.templates_per_eye
        )
        own = templates(scenario.codes, eyes, np.arange(len(eyes)) % scenario.templates_per_eye)
        return max(scenario.threshold, min(compare(probe, each).distance for each in own))

    probes = [(probe, reach(person, probe)) for person, probe in scenario.mates()]
    probes += [(probe, scenario.threshold) for probe in scenario.strangers()]
    return [gallery.search(probe, top=2, within=within) for probe, within in probes]

"""The time and memory that a synthetic gallery takes on this machine."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from rich.progress import Progress

from irislatch.core.errors import IrisError
from irislatch.core.parallel import on_all_cores
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.matching.gallery import Gallery
from irislatch.synthetic.population import CHUNK

TIMED_SEARCHES = 200
TIMED_SECONDS = 3
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Cost:
    median_ms: float
    p99_ms: float
    templates_per_second: float
    memory_mb: float


def measure_cost(scenario: Scenario, progress: Progress) -> Cost:
    """With the whole gallery in this machine's memory, searched as `identify` does."""
    with Gallery(backend=scenario.backend) as gallery:
        return _fill_and_time(gallery, scenario, progress)


def _fill_and_time(gallery: Gallery, scenario: Scenario, progress: Progress) -> Cost:
    process = psutil.Process()
    shards = scenario.shards(CHUNK)
    before = process.memory_info().rss
    made = on_all_cores(lambda people: list(scenario.enrolled(people)), shards)
    for parts in progress.track(made, len(shards), description=f"fill {scenario.size:,}"):
        for keys, packed in parts:
            gallery.extend(keys, packed, scenario.codes.format)
    step = scenario.probes // TIMED_SEARCHES + 1
    probes = [probe for _, probe in scenario.mates()[::step]]
    gallery.search(probes[0], top=2, within=scenario.threshold)
    of_the_templates = len(gallery) * scenario.codes.format.packed_bytes
    grown = max(process.memory_info().rss - before, of_the_templates)

    seconds: list[float] = []
    while len(seconds) < TIMED_SEARCHES and (len(seconds) < 20 or sum(seconds) < TIMED_SECONDS):
        start = time.perf_counter()
        gallery.search(probes[len(seconds) % len(probes)], top=2, within=scenario.threshold)
        seconds.append(time.perf_counter() - start)
    median, slow = np.quantile(seconds, [0.5, 0.99]).tolist()
    return Cost(1000 * median, 1000 * slow, len(gallery) / median, grown / 1e6)


def free_memory() -> int:
    available = psutil.virtual_memory().available
    limit = CGROUP_LIMIT.read_text().strip() if CGROUP_LIMIT.exists() else "max"
    return min(available, int(limit)) if limit.isdigit() else available


def require_memory(scenario: Scenario) -> None:
    free = free_memory()
    if scenario.bytes_needed > free:
        raise IrisError(
            f"{scenario.size:,} people need {scenario.bytes_needed / 1e9:,.1f} GB of memory, and"
            f" {free / 1e9:.1f} GB is free. With --scheduler, error rates need no such memory"
        )

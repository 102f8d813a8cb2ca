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

TIMED_SEARCHES, TIMED_SECONDS = 200, 3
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

"""Fill a new store with synthetic people, and time the real path from disk."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import median

from rich.progress import Progress

from irislatch.core.errors import Eye, IrisError
from irislatch.core.template import Template
from irislatch.evaluation.stress.scenario import SHARD, Scenario
from irislatch.identity.verifier import Verifier
from irislatch.inference.bundle import Bundle
from irislatch.store.details import Details
from irislatch.store.file import Store
from irislatch.store.irises import Iris
from irislatch.store.schema import new_id
from irislatch.synthetic.eyes import render_eye
from irislatch.synthetic.population import chunks

SIDES: tuple[Eye, ...] = ("left", "right")


@dataclass(frozen=True)
class StoreTiming:
    path: str
    templates: int
    megabytes: float
    ready_seconds: float  # from opening it to its first decision
    identify_ms: float  # with encoding and the audit log

    def __str__(self) -> str:
        return (
            f"{self.path} holds {self.templates:,} templates in {self.megabytes:,.0f} MB."
            f" It is ready in {self.ready_seconds:.1f} s,"
            f" and then identifies an image in {self.identify_ms:.1f} ms."
        )


def require_new(path: Path) -> None:
    store = Store(path)
    if taken := [each for each in (store.path, store.key_file) if each.exists()]:
        raise IrisError(f"A scratch store must be new, and {taken[0]} exists")
    if not store.path.parent.is_dir():
        raise IrisError(f"Cannot write {path}: its folder does not exist")


def fill_store(store: Store, scenario: Scenario, bundle: Bundle, progress: Progress) -> None:
    """Past the enrollment checks, which would compare everyone with everyone."""
    for people in progress.track(scenario.shards(SHARD), description="store"):
        with store.writing("stress") as records:
            records.database.execute("PRAGMA cache_size = -200000")
            records.bundles.keep(bundle)
            for number, own in groupby(_irises(scenario, people), key=itemgetter(0)):
                details = Details(subject=f"synthetic-{number}", enrolled_at=time.time())
                records.irises.add(records.people.add(details), [iris for _, iris in own])
    store.close()


def _irises(scenario: Scenario, people: range) -> Iterator[tuple[int, Iris]]:
    """Each with its person's number."""
    codes = scenario.codes
    eyes = scenario.eyes_of(people)
    for numbers, _, words in chunks(codes, eyes, scenario.templates_per_eye):
        for eye, packed in zip(numbers.tolist(), words, strict=True):
            person, side = divmod(eye, scenario.eyes)
            template = Template.from_packed(packed.tobytes(), codes.format)
            yield person, Iris(new_id(), SIDES[side], template)


def time_store(path: Path, scenario: Scenario, bundle: Bundle, progress: Progress) -> StoreTiming:
    require_new(path)
    fill_store(Store(path), scenario, bundle, progress)
    seconds = []
    with Verifier(path, backend=scenario.backend) as verifier:
        for image in (render_eye(eye).image for eye in range(12)):
            start = time.perf_counter()
            verifier.identify(image)
            seconds.append(time.perf_counter() - start)
    size = verifier.store.path.stat().st_size / 1e6
    return StoreTiming(str(path), scenario.templates, size, seconds[0], 1000 * median(seconds[1:]))

"""The verifier with its store, on all cores."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from irislatch.evaluation.accuracy.evaluate import evaluate
from irislatch.evaluation.speed.benchmark import QUIET, SUBJECT, Benchmark
from irislatch.evaluation.speed.timing import Timing, seconds_of


def deciding(bench: Benchmark) -> Iterator[Timing]:
    for size in bench.sizes:
        with bench.verifier(size) as verifier:
            identify = partial(verifier.identify, bench.probe)
            yield Timing.of(f"Verifier, open to first identify, {size:,}", [seconds_of(identify)])
            calls: dict[str, Callable[[], object]] = {
                "verify": partial(verifier.verify, SUBJECT, bench.probe),
                "identify": identify,
                "subject": partial(verifier.subject, SUBJECT),
            }
            for name, call in calls.items():
                yield bench.timed(f"Verifier.{name}, {size:,}", [call])
            people = {f"new-{number}": frame for number, frame in enumerate(bench.frames[2:])}
            times = [seconds_of(partial(verifier.enroll, name, people[name])) for name in people]
            yield Timing.of(f"Verifier.enroll, {size:,}", times)
            times = [seconds_of(partial(verifier.erase, subject)) for subject in people]
            yield Timing.of(f"Verifier.erase, {size:,}", times)


def batches(bench: Benchmark) -> Iterator[Timing]:
    samples = bench.samples
    spent = seconds_of(partial(evaluate, bench.encoder, samples, QUIET))
    yield Timing.of(f"evaluate, {len(samples)} images", [spent], len(samples))
    for size in bench.sizes:
        with bench.verifier(size) as verifier:
            verifier.warm_up()
            start = time.perf_counter()
            results = list(verifier.enroll_all(samples))
            spent = time.perf_counter() - start
            yield Timing.of(f"enroll-all, into {size:,}", [spent], len(samples))
            for sample, result in zip(samples[::2], results, strict=True):
                if result.added:
                    verifier.erase(sample.subject)  # other parts use this store too

"""The verifier with its store, on all cores."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from irislatch.evaluation.accuracy.evaluate import evaluate
from irislatch.evaluation.speed.rig import QUIET, SUBJECT, Rig
from irislatch.evaluation.speed.timing import Timing, seconds_of


def deciding(rig: Rig) -> Iterator[Timing]:
    for size in rig.sizes:
        with rig.verifier(size) as verifier:
            identify = partial(verifier.identify, rig.probe)
            yield Timing.of(f"Verifier, open to first identify, {size:,}", [seconds_of(identify)])
            calls: dict[str, Callable[[], object]] = {
                "verify": partial(verifier.verify, SUBJECT, rig.probe),
                "identify": identify,
                "subject": partial(verifier.subject, SUBJECT),
            }
            for name, call in calls.items():
                yield rig.timed(f"Verifier.{name}, {size:,}", [call])
            people = {f"new-{number}": frame for number, frame in enumerate(rig.frames[2:])}
            times = [seconds_of(partial(verifier.enroll, *person)) for person in people.items()]
            yield Timing.of(f"Verifier.enroll, {size:,}", times)
            times = [seconds_of(partial(verifier.erase, subject)) for subject in people]
            yield Timing.of(f"Verifier.erase, {size:,}", times)


def batches(rig: Rig) -> Iterator[Timing]:
    samples = rig.samples
    spent = seconds_of(partial(evaluate, rig.encoder, samples, QUIET))
    yield Timing.of(f"evaluate, {len(samples)} images", [spent], len(samples))
    for size in rig.sizes:
        with rig.verifier(size) as verifier:
            verifier.warm_up()
            start = time.perf_counter()
            results = list(verifier.enroll_all(samples))
            yield Timing.of(
                f"enroll-all, into {size:,}", [time.perf_counter() - start], len(samples)
            )
            for sample, result in zip(samples[::2], results, strict=True):
                if result.added:
                    verifier.erase(sample.subject)  # other parts use this store too

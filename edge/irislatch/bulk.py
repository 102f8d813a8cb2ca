"""Enroll everyone in a manifest or a folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irislatch.encoder import Encoder
from irislatch.errors import CaptureRejected, Eye, IrisError, StoreError
from irislatch.identity.captures import MAX_CAPTURES, Captures, agreeing, probes_of
from irislatch.identity.enrollment import Terms
from irislatch.identity.probe import Probe
from irislatch.manifest import Sample
from irislatch.parallel import on_all_cores
from irislatch.verifier import Verifier


@dataclass(frozen=True)
class Failure:
    subject: str
    eye: Eye
    image: str | None  # None if it concerns the eye as a whole
    message: str

    def __str__(self) -> str:
        where = f" ({self.image})" if self.image else ""
        return f"{self.subject}, {self.eye} eye: {self.message}{where}"


@dataclass(frozen=True)
class EyeResult:
    images: int
    added: int | None  # templates; None if the eye is not enrolled
    failures: list[Failure]


def enroll_all(verifier: Verifier, samples: Sequence[Sample], terms: Terms) -> Iterator[EyeResult]:
    """Eye by eye, each in its own transaction. A poor image is left out; its eye need not be."""
    eyes, encoder = defaultdict[tuple[str, Eye], list[Sample]](list), verifier.encoder
    for sample in samples:
        eyes[sample.identity].append(sample)
    prepared = on_all_cores(lambda images: _prepare(encoder, images), eyes.values())
    for ((subject, eye), images), (probes, failures) in zip(eyes.items(), prepared, strict=True):
        added = None
        try:
            if probes:
                added = verifier.desk.enroll(subject, Captures({eye: probes}), terms).added
        except StoreError:
            raise
        except IrisError as error:
            failures.append(Failure(subject, eye, None, str(error)))
        yield EyeResult(len(images), added, failures)


def _prepare(encoder: Encoder, images: list[Sample]) -> tuple[list[Probe], list[Failure]]:
    (subject, eye), probes, failures = images[0].identity, list[Probe](), list[Failure]()

    def fail(image: object, message: object) -> None:
        failures.append(Failure(subject, eye, str(image), str(message)))

    for sample in images:
        try:
            if len(probes) == MAX_CAPTURES:
                raise IrisError(f"an eye has at most {MAX_CAPTURES} templates")
            probe = probes_of(encoder, sample.path, eye, "")[0][1]
            if flaw := probe.capture.flaw(to_enroll=True):
                raise CaptureRejected(flaw)
            probes.append(probe)
        except IrisError as error:
            fail(sample.path, error)

    # With no majority, nobody can say which of the images show the right person.
    groups = (agreeing(encoder, probes, first) for first in probes)
    majority = next((group for group in groups if 2 * len(group) > len(probes)), [])
    for probe in probes:
        if probe in majority:
            list(probe.both_ways(encoder))  # here, on all cores, and not under the store's lock
        else:
            fail(probe.name, "it does not match the other images of this eye")
    return majority, failures

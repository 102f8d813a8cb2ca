"""Enroll everyone in a manifest or a folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from irislatch.core.decision import Enrollment
from irislatch.core.errors import CaptureRejected, Eye, IrisError
from irislatch.core.parallel import on_all_cores
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.identity.enrollment import Terms
from irislatch.identity.eyes_to_enroll import MAX_CAPTURES, Captures, agreeing, probes_of
from irislatch.identity.probe import Probe, views_of
from irislatch.identity.verifier import Verifier

BATCH = 16  # images in one transaction, for which other programs' writes wait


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


class _Prepared(NamedTuple):
    subject: str
    eye: Eye
    images: int
    probes: list[Probe]
    failures: list[Failure]


def enroll_all(verifier: Verifier, samples: Sequence[Sample], terms: Terms) -> Iterator[EyeResult]:
    """Each eye stands or falls alone. A poor image is left out; its eye need not be."""
    encoder = verifier.encoder
    terms = replace(terms, amend=False)  # a repeat must not undo a later amendment
    batches = on_all_cores(lambda eyes: [_prepare(encoder, eye) for eye in eyes], _batches(samples))
    for batch in batches:
        usable = [
            (each.subject, Captures({each.eye: each.probes})) for each in batch if each.probes
        ]
        outcomes = iter(verifier.desk.enroll_each(usable, terms) if usable else ())
        for subject, eye, images, probes, failures in batch:
            outcome = next(outcomes) if probes else None
            if isinstance(outcome, IrisError):
                failures.append(Failure(subject, eye, None, str(outcome)))
            added = outcome.added if isinstance(outcome, Enrollment) else None
            yield EyeResult(images, added, failures)


def _batches(samples: Sequence[Sample]) -> Iterator[list[list[Sample]]]:
    """Whole eyes, in the order first listed."""
    eyes = defaultdict(list)
    for sample in samples:
        eyes[sample.identity].append(sample)
    batch = []
    for images in eyes.values():
        batch.append(images)
        if sum(map(len, batch)) >= BATCH:
            yield batch
            batch = []
    yield batch


def _prepare(encoder: Encoder, images: list[Sample]) -> _Prepared:
    subject, eye = images[0].identity
    probes, failures = list[Probe](), list[Failure]()
    for sample in images:
        try:
            if len(probes) == MAX_CAPTURES:
                raise IrisError(f"an eye has at most {MAX_CAPTURES} templates")
            _, probe = probes_of(encoder, sample.path, eye, "")[0]
            if probe.capture.is_side_unclear:
                raise CaptureRejected("side_unclear")
            if flaw := probe.capture.flaw(to_enroll=True):
                raise IrisError(f"too poor to enroll: {flaw}")
            probes.append(probe)
        except IrisError as error:
            failures.append(Failure(subject, eye, str(sample.path), str(error)))

    # With no majority, nobody can say which of the images show the right person.
    groups = (agreeing(encoder, probes, first) for first in probes)
    majority = next((group for group in groups if 2 * len(group) > len(probes)), [])
    stray = "it does not match the other images of this eye"
    failures += [Failure(subject, eye, each.name, stray) for each in probes if each not in majority]
    if majority:
        views_of(majority, encoder)  # encodes the mirror here, and not under the store's lock
    return _Prepared(subject, eye, len(images), majority, failures)

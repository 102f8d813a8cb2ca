"""Enroll everyone in a manifest or a folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irislatch.core.errors import CaptureRejected, Eye, IrisError, Reason
from irislatch.core.parallel import on_all_cores
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import group_by_eye, majority
from irislatch.identity.enrollment import ByEye, StoredEye
from irislatch.identity.eyes_to_enroll import MAX_CAPTURES, probes_of
from irislatch.identity.probe import Probe, views_of

BATCH = 16  # images that one core prepares at a time

Outcome = dict[Eye, StoredEye] | IrisError
EnrollBatch = Callable[[dict[str, ByEye]], dict[str, Outcome]]  # both by subject


@dataclass(frozen=True)
class Failure:
    subject: str
    eye: Eye
    image: str | None  # None if it concerns the eye as a whole
    message: str
    reason: Reason | None = None  # if the image was refused as a capture is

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


def enroll_all(
    encoder: Encoder, samples: Sequence[Sample], enroll_batch: EnrollBatch
) -> Iterator[EyeResult]:
    """A poor image or eye is left out. A conflict over either eye refuses the whole person."""
    batches = on_all_cores(lambda eyes: [_prepare(encoder, eye) for eye in eyes], _batches(samples))
    for batch in batches:
        people: defaultdict[str, ByEye] = defaultdict(dict)
        for each in batch:
            if each.probes:
                people[each.subject][each.eye] = each.probes
        outcomes = enroll_batch(people)
        for each in batch:
            yield _result(each, outcomes[each.subject] if each.probes else None)


def _result(eye: _Prepared, outcome: Outcome | None) -> EyeResult:
    if isinstance(outcome, dict):
        return EyeResult(eye.images, outcome[eye.eye].added, eye.failures)
    if outcome is not None:
        eye.failures.append(Failure(eye.subject, eye.eye, None, f"{outcome}. They are left out"))
    return EyeResult(eye.images, None, eye.failures)


def _batches(samples: Sequence[Sample]) -> Iterator[list[list[Sample]]]:
    """The eyes of whole people, in the order first listed."""
    people: defaultdict[str, dict[Eye, list[Sample]]] = defaultdict(dict)
    for sample in samples:
        people[sample.subject].setdefault(sample.eye, []).append(sample)
    batch: list[list[Sample]] = []
    for eyes in people.values():
        batch += eyes.values()
        if sum(map(len, batch)) >= BATCH:
            yield batch
            batch = []
    yield batch


def _prepare(encoder: Encoder, images: list[Sample]) -> _Prepared:
    subject, eye = images[0].identity
    probes: list[Probe] = []
    failures: list[Failure] = []
    for sample in images:
        try:
            if len(probes) == MAX_CAPTURES:
                raise IrisError(f"an eye has at most {MAX_CAPTURES} templates")
            _, probe = probes_of(encoder, sample.path, eye, "")[0]
            if probe.capture.is_side_unclear:
                raise CaptureRejected("side_unclear")
            if flaw := probe.capture.flaw(to_enroll=True):
                raise CaptureRejected(flaw)
            probes.append(probe)
        except IrisError as error:
            reason = error.reason if isinstance(error, CaptureRejected) else None
            failures.append(Failure(subject, eye, str(sample.path), str(error), reason))

    agreed = majority(group_by_eye(encoder, probes))
    stray = "it does not match the other images of this eye"
    failures += [Failure(subject, eye, each.name, stray) for each in probes if each not in agreed]
    if agreed:
        views_of(agreed, encoder)  # encodes the mirror here, and not under the store's lock
    return _Prepared(subject, eye, len(images), agreed, failures)

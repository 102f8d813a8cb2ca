"""The error per visit: an eye is enrolled and then tried, by the camera's own rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irislatch.core.decision import DEFAULT_FMR, verification_fmr
from irislatch.core.errors import CaptureRejected, Eye
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.encoding.stages import Capture
from irislatch.identity.eyes_to_enroll import fit_to_enroll
from irislatch.identity.probe import Probe
from irislatch.kiosk.frames import CHANCES, KEPT_FRAMES, frames_to_enroll, with_earlier
from irislatch.matching.gallery import Gallery
from irislatch.matching.pair import compare

TRIED_FRAMES = 2
VISIT_FRAMES = KEPT_FRAMES + TRIED_FRAMES
MAX_DRAWS = 100  # for one eye
ENOUGH_VISITS = 10_000  # for a whole set
STRANGERS = 256  # eyes that try one another's IDs; all against all would take quadratic time


class Visit(NamedTuple):
    enrolled: list[Template]  # empty if the enrollment was refused
    tried: list[Template]  # without the refused captures


class EyeVisits(NamedTuple):
    identity: tuple[str, Eye]
    visits: int
    failed: int
    not_enrolled: int
    example: Visit  # what it brings to the strangers' visits


@dataclass(frozen=True)
class VisitErrors:
    error: float
    eyes: int
    visits: int
    failed: int
    not_enrolled: int  # of the failed, those whose enrollment was refused
    stranger_visits: int
    strangers_passed: int

    def rows(self) -> list[tuple[str, str]]:
        visits = f"{self.visits:,} of {self.eyes:,} eyes"
        return [
            (f"Error per visit, {KEPT_FRAMES} enrolled, {TRIED_FRAMES} tried", f"{self.error:.2%}"),
            ("Visits", f"{visits}; {self.failed:,} failed, {self.not_enrolled:,} at enrollment"),
            ("Strangers' visits passed", f"{self.strangers_passed:,} of {self.stranger_visits:,}"),
        ]


def draws_for_each(eyes: int) -> int:
    return min(MAX_DRAWS, math.ceil(ENOUGH_VISITS / max(eyes, 1)))


def simulate_visits(
    encoder: Encoder, identity: tuple[str, Eye], captures: Sequence[Capture], draws: int
) -> EyeVisits:
    """Visits made of different draws from one eye's captures, the same ones on every run."""
    probes = list(map(Probe, captures))
    rng = np.random.default_rng(list("".join(identity).encode()))
    orders = []
    for _ in range(draws):
        drawn = rng.permutation(len(probes))[:VISIT_FRAMES].tolist()
        order = sorted(drawn[:KEPT_FRAMES]) + drawn[KEPT_FRAMES:]
        if order not in orders:
            orders.append(order)
    visits = [visit(encoder, [probes[index] for index in order]) for order in orders]
    return EyeVisits(
        identity,
        visits=len(visits),
        failed=len([each for each in visits if not passes(encoder, each)]),
        not_enrolled=len([each for each in visits if not each.enrolled]),
        example=max(visits, key=lambda each: (len(each.enrolled), len(each.tried))),
    )


def visit(encoder: Encoder, frames: Sequence[Probe]) -> Visit:
    """The first frames are for the enrollment, and the others for the attempt."""
    enrolled = _enrolled(encoder, frames[:KEPT_FRAMES])
    later = frames[KEPT_FRAMES:]
    tried = [with_earlier(probe, later[:index]) for index, probe in enumerate(later)]
    return Visit(
        list(dict.fromkeys(probe.template(encoder) for probe in enrolled)),
        [probe.template(encoder) for probe in tried if not probe.capture.flaw()],
    )


def passes(encoder: Encoder, visit: Visit) -> bool:
    limit = threshold(encoder, visit)
    return any(compare(a, b).distance <= limit for a in visit.tried for b in visit.enrolled)


def threshold(encoder: Encoder, visit: Visit) -> float:
    return encoder.threshold(verification_fmr(DEFAULT_FMR, len(visit.enrolled)) / CHANCES)


def visit_errors(encoder: Encoder, eyes: Sequence[EyeVisits]) -> VisitErrors | None:
    if not eyes:
        return None
    visits = sum(eye.visits for eye in eyes)
    failed = sum(eye.failed for eye in eyes)
    stranger_visits = 0
    strangers_passed = 0
    for start in range(0, len(eyes), STRANGERS):
        tried, passed = _strangers(encoder, eyes[start : start + STRANGERS])
        stranger_visits += tried
        strangers_passed += passed
    return VisitErrors(
        error=failed / visits,
        eyes=len({eye.identity for eye in eyes}),
        visits=visits,
        failed=failed,
        not_enrolled=sum(eye.not_enrolled for eye in eyes),
        stranger_visits=stranger_visits,
        strangers_passed=strangers_passed,
    )


def _enrolled(encoder: Encoder, frames: Sequence[Probe]) -> list[Probe]:
    if any(probe.capture.flaw(to_enroll=True) for probe in frames):
        return []
    try:
        eyes = fit_to_enroll(encoder, {"unknown": frames_to_enroll(encoder, frames)})
        return eyes.probes["unknown"]
    except CaptureRejected:
        return []


def _strangers(encoder: Encoder, eyes: Sequence[EyeVisits]) -> tuple[int, int]:
    """Each eye tries the ID of every other. Returns the counts of visits, and of passes."""
    gallery = Gallery(threads=1)
    owners: list[int] = []  # for each template in the gallery
    limits: list[float] = []
    for number, eye in enumerate(eyes):
        for template in eye.example.enrolled:
            gallery.add(number, template)
            owners.append(number)
            limits.append(threshold(encoder, eye.example))
    tried = 0
    passed = 0
    for eye in eyes:
        strangers = {owner for owner in owners if eyes[owner].identity != eye.identity}
        if strangers and eye.example.tried:
            nearest = np.min([gallery.distances(each) for each in eye.example.tried], axis=0)
            tried += len(strangers)
            matched = np.compress(nearest <= limits, owners).tolist()
            passed += len(strangers.intersection(matched))
    return tried, passed

"""From probes and what is enrolled to a decision. Nothing here writes."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from irislatch.core.decision import Decision, identified, search_fmr, verification_fmr
from irislatch.core.errors import ADVICE, Reason
from irislatch.encoding.stages import Capture
from irislatch.identity.probe import Encoders, Probe, Probes
from irislatch.matching.pair import compare
from irislatch.store.index import Galleries
from irislatch.store.irises import Iris
from irislatch.store.people import Person
from irislatch.store.records import Records


class Match(NamedTuple):
    person: Person
    probe: Probe
    iris: Iris


@dataclass(frozen=True)
class Finding:
    decision: Decision  # by the distances alone
    person: Person | None = None  # whom the audit log names
    match: Match | None = None
    doubt: Reason | None = None  # why even the owner may have missed

    def with_doubt_as_retry(self) -> Decision:
        """A miss becomes a retry if the picture's owner might have missed too."""
        decision = self.decision
        if self.doubt and decision.outcome == "no_match" and not decision.reason:
            retry = Decision.retry(self.doubt, decision.subject)
            return replace(retry, missing_eye=decision.missing_eye)
        return decision

    def as_for_an_unknown_id(self) -> "Finding":
        """Too little overlap would give away that someone has this ID."""
        if self.decision.reason != "too_little_overlap":
            return self
        missed = replace(self.decision, outcome="no_match", reason=None, advice=None)
        return replace(self, decision=missed)


def decide(
    probes: Probes,
    subject: str | None,
    records: Records,
    encoders: Encoders,
    galleries: Galleries,
    fmr: float,
) -> Finding:
    """Verify the subject, or with None identify in the galleries."""
    person = records.people.find_intact(subject) if subject else None
    if not probes.usable:
        return Finding(Decision.retry(probes.flaw, subject), person)

    comparison = _Comparison(probes, records, encoders, fmr)
    if subject is None:
        finding = comparison.identify(galleries)
    elif person is None:
        finding = Finding(Decision("no_match", subject))
    else:
        finding = comparison.verify(person)
    decision = replace(finding.decision, missing_eye=probes.missing_eye)
    return replace(finding, decision=decision, doubt=probes.doubt)


def compare_captures(first: Capture, second: Capture, threshold: float) -> Decision:
    """With no store behind it. As in a verification, one must be as good as an enrollment."""
    if flaw := first.flaw() or second.flaw():
        return Decision.retry(flaw)
    flaw = second.flaw(to_enroll=True)
    if flaw and first.flaw(to_enroll=True):
        return Decision.retry(flaw)
    distance = compare(first.stages.template, second.stages.template).distance
    if distance == math.inf:
        return Decision.retry("too_little_overlap")
    doubt = first.stages.doubt or second.stages.doubt
    return Finding(Decision.of(distance, threshold), doubt=doubt).with_doubt_as_retry()


@dataclass(frozen=True)
class _Comparison:
    """Compares the usable probes with what is enrolled."""

    probes: Probes
    records: Records
    encoders: Encoders
    fmr: float

    def verify(self, person: Person) -> Finding:
        irises = self.records.irises.intact(person)
        return self._against(person, irises, verification_fmr(self.fmr, len(irises)))

    def identify(self, galleries: Galleries) -> Finding:
        size = sum(map(len, galleries.values()))
        passing: set[Hashable] = set()
        nearest: list[Decision] = []
        for code_id, gallery in galleries.items():
            threshold = self._threshold(code_id, search_fmr(self.fmr, size))
            for probe in self.probes.usable:
                template = probe.template(self.encoders[code_id])
                if found := gallery.search(template, top=2, within=threshold):
                    passing.update(identified(found, threshold))
                    nearest.append(Decision.of(found[0].distance, threshold))
        if len(passing) > 1:
            return Finding(Decision.retry("ambiguous"))
        if passing:
            return self._confirm(passing.pop(), size)
        if nearest:
            return Finding(min(nearest, key=lambda decision: decision.margin))
        return Finding(Decision.retry("too_little_overlap") if size else Decision("no_match"))

    def _confirm(self, number: Hashable, gallery_size: int) -> Finding:
        """The one who passed the search must also pass as in a verification."""
        person = self.records.people.by_number(number)
        if person is None:  # damaged, or erased since an attempt's galleries were loaded
            return Finding(Decision("no_match"))
        irises = self.records.irises.intact(person)
        finding = self._against(person, irises, search_fmr(self.fmr, gallery_size, len(irises)))
        if finding.match:
            return finding
        unnamed = replace(finding.decision, subject=None)
        return Finding(unnamed, person if unnamed.reason else None)

    def _against(self, person: Person, irises: list[Iris], fmr: float) -> Finding:
        subject = person.details.subject
        findings = []
        for iris in irises:
            threshold = self._threshold(iris.template.format.id, fmr)
            for probe in self.probes.usable:
                distance = probe.distance_to(iris.template, self.encoders)
                decision = Decision.of(distance, threshold, subject)
                match = Match(person, probe, iris) if decision else None
                findings.append(Finding(decision, person, match))
        if not findings:
            return Finding(Decision("no_match", subject), person)
        best = min(findings, key=lambda each: each.decision.margin)
        if best.match:
            refusal = self._refusal_by_expiry(person)  # only the person themselves learns of it
            return best if refusal is None else Finding(refusal, person)
        if any(each.decision.distance == math.inf for each in findings):
            return Finding(Decision.retry("too_little_overlap", subject), person)
        return best

    def _refusal_by_expiry(self, person: Person) -> Decision | None:
        details = person.details
        clock = self.records.clock
        if clock.has_passed(details.expires_at):
            return Decision("no_match", details.subject, reason="expired", advice=ADVICE["expired"])
        if details.expires_at is not None and clock.state == "behind":
            return Decision.retry("clock_wrong", details.subject)
        return None

    def _threshold(self, code_id: str, fmr: float) -> float:
        return self.encoders[code_id].threshold(fmr / self.probes.chances)

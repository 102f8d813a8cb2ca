"""From probes and a store's records to a decision."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from irislatch.core.decision import Decision, identified, search_fmr, verification_fmr
from irislatch.core.errors import ADVICE
from irislatch.identity.probe import Encoders, Probe
from irislatch.matching.gallery import Gallery
from irislatch.matching.pair import compare
from irislatch.store.people import Iris, Person
from irislatch.store.records import Records
from irislatch.store.schema import new_id

STRONG_FMR = 1e-10  # a match must be this sure to become a template


class Finding(NamedTuple):
    decision: Decision
    person: Person | None = None
    nearest: tuple[Probe, Iris] | None = None


@dataclass(frozen=True)
class Judge:
    records: Records
    encoders: Encoders
    probes: Sequence[Probe]  # usable ones
    fmr: float
    chances: int  # eyes times frames that the attempt may use; each takes its share of the rate

    def verify(self, person: Person) -> Finding:
        irises = self.records.people.irises(person)
        return self._against(person, irises, verification_fmr(self.fmr, len(irises)))

    def identify(self, galleries: Mapping[str, Gallery]) -> Finding:
        size = sum(map(len, galleries.values()))
        passing, nearest = set[object](), list[Decision]()
        for code_id, gallery in galleries.items():
            encoder = self.encoders[code_id]
            threshold = encoder.threshold(search_fmr(self.fmr, size) / self.chances)
            for probe in self.probes:
                found = gallery.search(probe.template(encoder), top=2, within=threshold)
                passing.update(identified(found, threshold))
                nearest += [Decision.of(each.distance, threshold) for each in found[:1]]
        if len(passing) > 1:
            return Finding(Decision.retry("ambiguous"))
        if passing and (person := self.records.people.by_number(passing.pop())):
            irises = self.records.people.irises(person)
            finding = self._against(person, irises, search_fmr(self.fmr, size, len(irises)))
            if finding.decision:
                return finding
            unnamed = replace(finding.decision, subject=None)
            return finding._replace(decision=unnamed, person=person if unnamed.reason else None)
        if nearest:
            return Finding(min(nearest, key=lambda decision: decision.margin))
        return Finding(Decision.retry("too_little_overlap") if size else Decision("no_match"))

    def move_on(self, person: Person, probe: Probe, iris: Iris) -> None:
        """After a strong match in a retiring code, keep this eye in the current one too."""
        people, bundles = self.records.people, self.records.bundles
        old = iris.template.format.id
        new = bundles.current() or old
        if not bundles.kept()[old].retiring or (iris.eye, new) in people.eyes(person):
            return
        stages = probe.stages(self.encoders[new])
        strong = self.encoders[old].threshold(STRONG_FMR / self.chances)
        # The frame that is stored must be that sure by itself, and not only in an average.
        frame = probe.stages(self.encoders[old]).template
        is_strong = Decision.of(compare(frame, iris.template).distance, strong)
        if is_strong and not stages.quality.flaw(to_enroll=True):
            people.add_irises(person, [Iris(new_id(), iris.eye, stages.template)])
            self.records.audit.record("upgrade", person, detail=f"{iris.eye} eye, to code {new}")

    def _against(self, person: Person, irises: list[Iris], fmr: float) -> Finding:
        subject, expiry = person.details.subject, person.details.expires_at
        findings = []
        for iris in irises:
            threshold = self.encoders[iris.template.format.id].threshold(fmr / self.chances)
            for probe in self.probes:
                distance = probe.distance_to(iris.template, self.encoders)
                decision = Decision.of(distance, threshold, subject)
                findings.append(Finding(decision, person, (probe, iris)))
        nothing = Finding(Decision("no_match", subject), person)
        best = min(findings, key=lambda each: each.decision.margin, default=nothing)
        if not best.decision and any(each.decision.distance == math.inf for each in findings):
            return Finding(Decision.retry("too_little_overlap", subject), person)
        # Only the person themselves learns of an expiry.
        if best.decision and self.records.clock.has_passed(expiry):
            return Finding(
                Decision("no_match", subject, reason="expired", advice=ADVICE["expired"]), person
            )
        if best.decision and expiry is not None and self.records.clock.state == "behind":
            return Finding(Decision.retry("clock_wrong", subject), person)
        return best

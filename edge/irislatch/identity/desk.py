"""Where captures become enrollments and decisions, each on the record."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from irislatch.core.decision import Decision, Enrollment
from irislatch.core.errors import IrisError, LockedOut, Reason
from irislatch.core.subject import normalize
from irislatch.encoding.encoder import Encoder
from irislatch.identity.decide import Finding, Judge
from irislatch.identity.encoder_cache import Workbench
from irislatch.identity.enrollment import Registrar, Terms
from irislatch.identity.eyes_to_enroll import Captures
from irislatch.identity.probe import Probe
from irislatch.matching.pair import compare
from irislatch.store.key import BrokenSeal
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.vision.images import ImageSource


@dataclass(frozen=True)
class Desk:
    bench: Workbench
    fmr: float
    actor: str = "local"
    is_guarded: bool = False  # the caller may be guessing: failures bring delays, and no ID leaks

    @property
    def encoder(self) -> Encoder:
        with self.bench.store.reading() as records:
            encoder = self.bench.encoder(records)
        encoder.threshold(self.fmr)  # refuses a rate that it has no threshold for
        return encoder

    def probes(self, image: ImageSource) -> list[Probe]:
        return list(map(Probe, self.encoder.captures(image)))

    def enroll(self, subject: str, captures: Captures, terms: Terms) -> Enrollment:
        self.bench.load_index()
        with self.bench.store.writing(self.actor) as records:
            return self._registrar(records).enroll(normalize(subject), captures, terms)

    def enroll_each(
        self, people: Iterable[tuple[str, Captures]], terms: Terms
    ) -> list[Enrollment | IrisError]:
        """With one sync to disk for all. Each is checked against those before it."""
        results: list[Enrollment | IrisError] = []
        self.bench.load_index()
        with self.bench.store.writing(self.actor, undo=self.bench.index.clear) as records:
            for subject, captures in people:
                registrar = self._registrar(records)
                try:
                    with records.savepoint():
                        results.append(registrar.enroll(normalize(subject), captures, terms))
                except BrokenSeal:
                    raise  # the store's fault, and not this person's
                except IrisError as error:
                    results.append(error)
        return results

    def decide(self, probes: Sequence[Probe], subject: str | None, chances: int = 1) -> Decision:
        """Verify the subject, or with None identify.

        `chances` is how many probes the whole attempt may have tried.
        """
        subject = None if subject is None else normalize(subject)
        if subject is None:
            self.bench.load_index()
        elif not self.bench.store.exists():
            self.admit(subject)  # a mistyped path must not leave a new store behind
        with self.bench.store.writing(self.actor) as records:
            if subject and (wait := self._wait(records, subject)):
                records.audit.record("verify", records.people.find(subject), "locked")
            else:
                judge = self._judge(records, probes, chances)
                return self._record(judge, self._find(judge, probes, subject), subject)
        raise LockedOut(wait)

    def admit(self, subject: str) -> None:
        """Raise now what `decide` would raise for this ID, before anyone stands at the camera."""
        with self.bench.store.reading() as records:
            self._claimed(records, subject := normalize(subject))
            if wait := self._wait(records, subject):
                raise LockedOut(wait)

    def peek(self, probes: Sequence[Probe], subject: str | None, chances: int) -> Decision:
        """A look off the record, to choose among a camera's frames. `decide` must follow."""
        with self.bench.store.reading() as records:
            return self._find(self._judge(records, probes, chances), probes, subject).decision

    def compare(self, first: ImageSource, second: ImageSource) -> Decision:
        """With no store behind it. As in a verification, one must be as good as an enrollment."""
        encoder = self.encoder
        both = map(encoder.best_capture, (first, second))
        poorer, better = sorted(both, key=lambda each: not each.flaw(to_enroll=True))
        if flaw := poorer.flaw() or better.flaw(to_enroll=True):
            return Decision.retry(flaw)
        distance = compare(poorer.stages.template, better.stages.template).distance
        if distance == math.inf:
            return Decision.retry("too_little_overlap")
        decision = Decision.of(distance, encoder.threshold(self.fmr))
        return _with_doubt(decision, poorer.stages.doubt or better.stages.doubt)

    def _registrar(self, records: Records) -> Registrar:
        galleries = self.bench.index.galleries(records)
        if not (code_id := records.bundles.current()):
            encoder = self.bench.encoder(records)
            records.bundles.keep(encoder.bundle)
            code_id = encoder.code_id
        encoders = self.bench.encoders(records)
        return Registrar(records, encoders[code_id], encoders, galleries)

    def _wait(self, records: Records, subject: str) -> int:
        return records.lockouts.wait(subject) if self.is_guarded else 0

    def _claimed(self, records: Records, subject: str) -> Person | None:
        if self.is_guarded:
            return records.people.find(normalize(subject))
        return self.bench.person(records, subject)

    def _judge(self, records: Records, probes: Sequence[Probe], chances: int) -> Judge:
        usable = [probe for probe in probes if not probe.capture.flaw()]
        return Judge(
            records, self.bench.encoders(records), usable, self.fmr, max(chances, len(usable))
        )

    def _find(self, judge: Judge, probes: Sequence[Probe], subject: str | None) -> Finding:
        person = None if subject is None else self._claimed(judge.records, subject)
        if not judge.probes:
            return Finding(Decision.retry(probes[0].capture.flaw() or "no_eye", subject), person)
        if subject is None:
            finding = judge.identify(self.bench.index.galleries(judge.records))
        else:
            finding = judge.verify(person) if person else Finding(Decision("no_match", subject))
            if self.is_guarded and finding.decision.reason == "too_little_overlap":
                # An ID that nobody has could never get this answer.
                finding = finding._replace(decision=Decision("no_match", subject))
        seen = {"unknown", *(probe.capture.eye for probe in judge.probes)}
        unseen = (probe.capture.eye for probe in probes if probe.capture.eye not in seen)
        return finding._replace(decision=replace(finding.decision, missing_eye=next(unseen, None)))

    def _record(self, judge: Judge, finding: Finding, claimed: str | None) -> Decision:
        records, (found, person, nearest) = judge.records, finding
        doubts = [probe.capture.stages.doubt for probe in judge.probes]
        decision = _with_doubt(found, doubts[0] if doubts and all(doubts) else None)
        records.audit.record(
            "verify" if claimed else "identify", person, decision.outcome, decision.reason or ""
        )
        if decision and person and nearest:
            records.lockouts.clear(person.details.subject)
            records.people.mark_used(person, records.clock.trusted or records.clock.system)
            judge.move_on(person, *nearest)
        elif claimed and self.is_guarded and found.outcome == "no_match":
            records.lockouts.fail(claimed)  # whatever the answer: a comparison is a chance
        return decision


def _with_doubt(decision: Decision, doubt: Reason | None) -> Decision:
    """Where an owner may fail, a miss is no verdict. This tells nothing of who is enrolled."""
    if doubt and decision.outcome == "no_match" and not decision.reason:
        return replace(Decision.retry(doubt, decision.subject), missing_eye=decision.missing_eye)
    return decision

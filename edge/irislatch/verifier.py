"""Enroll people, and decide who is at the camera."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from irislatch.decision import DEFAULT_FMR, Decision, Enrollment
from irislatch.encoder import BundleSource, Encoder
from irislatch.errors import LockedOut, UnknownSubject
from irislatch.identity.admin import Admin
from irislatch.identity.captures import Captures, Images, eye_label, read_captures
from irislatch.identity.enrollment import Registrar, Terms
from irislatch.identity.judge import Finding, Judge
from irislatch.identity.probe import Probe
from irislatch.identity.workbench import Workbench
from irislatch.store.file import Store
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.subject import Consent, Expiry, Subject, normalize
from irislatch.synthetic.eyes import render_eye
from irislatch.vision.images import ImageSource


class Verifier:
    """An enrollment store and the encoder that goes with it.

    `fmr` is a stranger's chance of passing one verification. `bundle` chooses the networks of a
    new store; after that, the store brings its own.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        fmr: float = DEFAULT_FMR,
        bundle: BundleSource | None = None,
        key_file: str | os.PathLike[str] | None = None,
        backend: str = "cpu",
        precision: str = "auto",
    ) -> None:
        self.store, self.fmr = Store(store, key_file), fmr
        self._bench = Workbench(self.store, bundle, backend, precision)
        self._actor, self._is_guarded = "local", False

    def __enter__(self) -> "Verifier":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._bench.close()

    def serving(self, actor: str) -> "Verifier":
        """For a caller who may be guessing: failures bring delays, and no ID is given away."""
        guarded = copy.copy(self)
        guarded._actor, guarded._is_guarded = actor, True
        return guarded

    @property
    def admin(self) -> Admin:
        return Admin(self._bench, self._actor)

    @property
    def encoder(self) -> Encoder:
        with self.store.reading() as records:
            encoder = self._bench.encoder(records)
        encoder.threshold(self.fmr)  # refuses a rate that it has no threshold for
        return encoder

    def enroll(
        self,
        subject: str,
        images: Images | Mapping[str, Images],
        eye: str | None = None,
        *,
        consent: Consent | str | None = None,
        expires: Expiry | None = None,
        add: bool = False,
        replace: bool = False,
        allow_duplicate: bool = False,
    ) -> Enrollment:
        """Store captures of one eye, or of both as {"left": ..., "right": ...}.

        An eye that is already enrolled is left as it is, unless `add` or `replace` says otherwise.
        """
        subject, terms = normalize(subject), Terms(consent, expires, add, replace, allow_duplicate)
        return self.enroll_captures(
            subject, read_captures(self.encoder, images, eye_label(eye)), terms
        )

    def verify(self, subject: str, image: ImageSource) -> Decision:
        """Is this the subject's eye?"""
        known = normalize(subject) if self._is_guarded else self.subject(subject).subject
        return self.decide(self.probes(image), known)

    def identify(self, image: ImageSource) -> Decision:
        """Whose eye is this? The threshold tightens as the store grows."""
        return self.decide(self.probes(image))

    def subject(self, subject: str) -> Subject:
        with self.store.reading() as records:
            return records.describe(self._bench.person(records, subject))

    def subjects(self) -> list[Subject]:
        with self.store.reading_at_length() as records:
            return sorted(
                map(records.describe, records.people.after()), key=lambda each: each.subject
            )

    def erase(self, subject: str) -> int:
        """Remove a subject from every file of the store. Returns how many templates went."""
        return self.admin.erase(subject)

    def probes(self, image: ImageSource) -> list[Probe]:
        return list(map(Probe, self.encoder.captures(image)))

    def enroll_captures(self, subject: str, captures: Captures, terms: Terms) -> Enrollment:
        self.load_index()
        with self.store.writing(self._actor) as records:
            galleries, encoder = self._bench.index.galleries(records), self._bench.encoder(records)
            if not records.bundles.current():
                records.bundles.keep(encoder.bundle)
            registrar = Registrar(records, encoder, self._bench.encoders(records), galleries)
            return registrar.enroll(normalize(subject), captures, terms)

    def decide(
        self, probes: Sequence[Probe], subject: str | None = None, chances: int = 1
    ) -> Decision:
        """Verify the subject, or with None identify, and put the decision on the record.

        `chances` is how many probes the whole attempt may have tried.
        """
        subject = None if subject is None else normalize(subject)
        if subject is None:
            self.load_index()
        with self.store.writing(self._actor) as records:
            wait = records.lockouts.wait(subject) if subject and self._is_guarded else 0
            if subject and wait:
                records.audit.record("verify", records.people.find(subject), "locked")
            else:
                judge = self._judge(records, probes, chances)
                decision = self._record(judge, self._find(judge, probes, subject), subject)
        if wait:
            raise LockedOut(wait)
        return decision

    def peek(self, probes: Sequence[Probe], subject: str | None, chances: int) -> Decision:
        """A look off the record, to choose among a camera's frames. `decide` must follow."""
        with self.store.reading() as records:
            return self._find(self._judge(records, probes, chances), probes, subject).decision

    def wait_of(self, subject: str) -> int:
        """Seconds for which `decide` would refuse this ID."""
        with self.store.reading() as records:
            return records.lockouts.wait(normalize(subject)) if self._is_guarded else 0

    def load_index(self) -> None:
        """Ready the store for searching, without holding up other programs' writes."""
        with self.store.reading() as records:
            self._bench.index.galleries(records)

    def warm_up(self) -> None:
        """Pay for loading and compiling now, so that the first person does not."""
        template = self.encoder.inspect(render_eye(0).image).template
        self._bench.index.warm_up(template)
        self.load_index()

    def _judge(self, records: Records, probes: Sequence[Probe], chances: int) -> Judge:
        usable = [probe for probe in probes if not probe.capture.flaw()]
        return Judge(
            records, self._bench.encoders(records), usable, self.fmr, max(chances, len(usable))
        )

    def _find(self, judge: Judge, probes: Sequence[Probe], subject: str | None) -> Finding:
        person = self._claimed(judge.records, subject)
        if not judge.probes:
            return Finding(Decision.retry(probes[0].capture.flaw() or "no_eye", subject), person)
        if subject is None:
            finding = judge.identify(self._bench.index.galleries(judge.records))
        else:
            finding = judge.verify(person) if person else Finding(Decision("no_match", subject))
            if self._is_guarded and finding.decision.reason == "too_little_overlap":
                # An ID that nobody has could never get this answer.
                finding = finding._replace(decision=Decision("no_match", subject))
        seen = {"unknown", *(probe.capture.eye for probe in judge.probes)}
        missing_eye = next(
            (each.capture.eye for each in probes if each.capture.eye not in seen), None
        )
        return finding._replace(decision=replace(finding.decision, missing_eye=missing_eye))

    def _claimed(self, records: Records, subject: str | None) -> Person | None:
        if subject is None:
            return None
        try:
            return self._bench.person(records, subject)
        except UnknownSubject:
            if self._is_guarded:
                return None
            raise

    def _record(self, judge: Judge, finding: Finding, claimed: str | None) -> Decision:
        records, (decision, person, nearest) = judge.records, finding
        records.audit.record(
            "verify" if claimed else "identify", person, decision.outcome, decision.reason or ""
        )
        if decision and person and nearest:
            records.lockouts.clear(person.details.subject)
            records.people.mark_used(person, records.clock.trusted or records.clock.system)
            judge.move_on(person, *nearest)
        elif claimed and self._is_guarded and decision.outcome == "no_match":
            records.lockouts.fail(claimed)
        return decision

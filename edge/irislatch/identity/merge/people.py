"""One of another store's people, against what this store has of them."""

from dataclasses import dataclass, field

from irislatch.core.errors import EnrollmentConflict, Eye
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.duplicates import other_owner
from irislatch.identity.encoder_cache import EncoderCache
from irislatch.identity.merge.codes import IncomingCodes
from irislatch.identity.merge.eyes import unconfirmed_eyes
from irislatch.identity.merge.report import Conflict, MergeReport
from irislatch.store.absent import Absence
from irislatch.store.conflicts import Side
from irislatch.store.damage import mend_ids
from irislatch.store.details import Details, id_digest, latest
from irislatch.store.index import Index
from irislatch.store.irises import Iris
from irislatch.store.people import DamagedRecord, Person
from irislatch.store.records import Records
from irislatch.store.retention import purge
from irislatch.store.transfer import Enrolled


class Disagreement(EnrollmentConflict):
    """A conflict that dropping one side settles."""

    def __init__(self, ours: Side, message: str) -> None:
        super().__init__(message)
        self.ours = ours


@dataclass(frozen=True)
class Source:
    is_restore: bool = False
    is_outdated: bool = False  # a backup by 0.1.0, all of whose changes this store has seen
    why_no_newcomers: str | None = None
    codes: IncomingCodes = field(default_factory=IncomingCodes)
    # The numbers of our people whom it changed, and of those whom it mended.
    updated: set[int] = field(default_factory=set)
    mended: set[int] = field(default_factory=set)

    @property
    def event(self) -> str:
        return "restore" if self.is_restore else "import"


@dataclass(frozen=True)
class PersonMerger:
    records: Records
    encoders: EncoderCache
    index: Index | None  # None if nobody here can have one of their eyes
    source: Source
    report: MergeReport

    def take_absence(self, theirs: Absence) -> None:
        if self.records.absences.is_removed(theirs):
            return
        person = self.records.people.by_enrollment(theirs.enrollment)
        if person is None:
            self._keep(theirs)
            return
        absence = theirs.merged(Absence.of(person.enrollment, person.details))
        if self._stays_purged(absence):
            purge(self.records, person, absence, f"by {self.source.event}")
            self.report.purged += 1
        else:
            self._amend(person, person.details.with_fields(expiries=absence.expiries))

    def take_person(self, theirs: Enrolled) -> None:
        subject = theirs.details.subject
        digest = id_digest(subject)
        if self.records.removals.is_removed(
            theirs.enrollment, digest, theirs.details.after_erasures
        ):
            return
        try:
            if person := mend_ids(self.records, theirs.enrollment, digest):
                self._after_mending(person)
            if person := self.records.people.by_enrollment(theirs.enrollment):
                self._update(person, theirs)
            elif person := self.records.people.mend(theirs.enrollment, theirs.details):
                self._update(self._after_mending(person), theirs)
            else:
                self._add(theirs)
        except (EnrollmentConflict, DamagedRecord) as conflict:
            self.report.conflicts.append(Conflict(subject, str(conflict)))
            if isinstance(conflict, Disagreement):
                self.records.conflicts.note(conflict.ours, theirs.enrollment, subject)

    def _keep(self, absence: Absence) -> None:
        """Its expiry also holds for whoever has the ID here."""
        self.records.absences.keep(absence)
        enrollment = self.records.people.enrollment_with(absence.digest)
        if enrollment and (namesake := self.records.people.by_enrollment(enrollment)):
            self._amend(namesake, namesake.details)

    def _after_mending(self, person: Person) -> Person:
        """An expiry that came while their record was damaged holds now."""
        self._note_mended(person)
        missed = self.records.absences.get(person.enrollment)
        if missed is None:
            return person
        self.records.absences.forget(person.enrollment)
        expiries = person.details.expiries.merged(missed.expiries)
        return self.records.people.update(person, person.details.with_fields(expiries=expiries))

    def _update(self, person: Person, theirs: Enrolled) -> None:
        """The terms come first, so that no conflict over an eye holds up a revocation."""
        person = self._amend(person, person.details.merged(self._ordered(theirs.details)))
        details = person.details
        if not self.records.people.is_found_by_id(person):
            self._after_mending(self.records.people.update(person, details))
        self._mend_irises(person, theirs)
        new = self._new_irises(person, theirs)
        self._require_one_person(person, theirs, new)
        # While they were damaged, nothing kept their eye from being enrolled under another ID.
        mended = self.records.irises.intact(person) if person.number in self.source.mended else []
        self._require_no_other_owner(person, details, mended + new)
        self._add_irises(person, theirs, new)
        if new:
            self._count_as_updated(person)

    def _add(self, theirs: Enrolled) -> None:
        known = self.records.absences.get(theirs.enrollment)
        absence = Absence.of(
            theirs.enrollment, self._ordered(theirs.details) if known else theirs.details
        ).merged(known)
        details = theirs.details.with_fields(expiries=absence.expiries)
        namesake = self.records.people.find(details.subject)
        if self._stays_purged(absence) or (absence.is_purged and namesake):
            self._keep(absence)
            return
        try:
            if namesake:
                raise Disagreement(
                    Side(namesake.enrollment),
                    "each store enrolled this ID separately; run `irislatch drop` on the one to"
                    " give up",
                )
            if self.source.why_no_newcomers:
                raise EnrollmentConflict(self.source.why_no_newcomers)
            new = self._new_irises(None, theirs)
            self._require_no_other_owner(None, details, new)
        except EnrollmentConflict:
            self._keep(absence)
            raise
        self.records.absences.forget(theirs.enrollment)
        details = self.records.absences.restrict(theirs.enrollment, details)
        self._add_irises(self.records.people.add(details, theirs.enrollment), theirs, new)
        self.report.added += 1
        self._note_disputed_expiry(details)

    def _ordered(self, theirs: Details) -> Details:
        """Changes by 0.1.0 do not say what they replace, so those that are known to be older go."""
        if not self.source.is_outdated:
            return theirs
        return theirs.with_fields(
            consents=theirs.consents.without_unordered(),
            expiries=theirs.expiries.without_unordered(),
        )

    def _amend(self, person: Person, details: Details) -> Person:
        details = self.records.absences.restrict(person.enrollment, details)
        if details != person.details:
            self.records.people.update(person, details)
            self._note_disputed_expiry(details)
        if change := person.details.describe_change(details):
            self.records.audit.record("amend", person, detail=f"{change}, by {self.source.event}")
            self._count_as_updated(person)
        return person._replace(details=details)

    def _note_disputed_expiry(self, details: Details) -> None:
        if self.records.people.is_expiry_disputed(details):
            self.report.disputed_expiries.append(details.subject)

    def _count_as_updated(self, person: Person) -> None:
        if person.number not in self.source.updated:
            self.source.updated.add(person.number)
            self.report.updated += 1

    def _mend_irises(self, person: Person, theirs: Enrolled) -> None:
        here = {each.id for each in self.records.irises.labels(person)}
        damaged = here - {each.id for each in self.records.irises.intact(person)}
        copies = [
            Iris(id, eye, Template.from_bytes(data))
            for id, eye, data in theirs.irises
            if id in damaged
        ]
        for iris in copies:
            self.source.codes.require_ours(self.records, iris.template.format)
            self.records.irises.remove(person.number, iris.id)
            self.records.irises.add(person, [iris])
            self._note_mended(person, f"{iris.eye} eye, ")

    def _note_mended(self, person: Person, what: str = "") -> None:
        self.records.audit.record("mend", person, detail=f"{what}by {self.source.event}")
        self.source.mended.add(person.number)
        self._count_as_updated(person)

    def _new_irises(self, person: Person | None, theirs: Enrolled) -> list[Iris]:
        here = {each.id for each in self.records.irises.labels(person)} if person else set()
        new = [
            Iris(id, eye, Template.from_bytes(data))
            for id, eye, data in theirs.irises
            if id not in here and not self.records.removals.has_tombstone(id)
        ]
        for iris in new:
            self.source.codes.require_ours(self.records, iris.template.format)
        return new

    def _require_one_person(self, person: Person, theirs: Enrolled, new: list[Iris]) -> None:
        """Each kiosk may have given the ID a new eye, but not both at once."""
        their_ids = {id for id, _, _ in theirs.irises}
        labels = self.records.irises.labels(person)
        shared = {each.eye for each in labels if each.id in their_ids}
        our_eyes = {each.eye for each in labels if each.id not in their_ids}
        if not new or not our_eyes:
            return
        ours = [iris for iris in self.records.irises.intact(person) if iris.id not in their_ids]
        encoders = self.encoders.by_code(self.records)
        doubted = unconfirmed_eyes(encoders, _by_eye(ours, our_eyes), shared, new)
        their_eyes = {iris.eye for iris in new}
        if doubted and unconfirmed_eyes(encoders, _by_eye(new, their_eyes), shared, ours):
            raise Disagreement(
                Side(person.enrollment, doubted[0]),
                "each store gave this ID a different eye; to give up this store's, run"
                f" `irislatch drop --eye {doubted[0]}` on it",
            )

    def _require_no_other_owner(
        self, person: Person | None, details: Details, new: list[Iris]
    ) -> None:
        if not new or details.duplicate_allowed or self.index is None:
            return

        def views(encoder: Encoder) -> list[Template]:
            return [iris.template for iris in new if iris.template.format.id == encoder.code_id]

        encoders = self.encoders.by_code(self.records)
        other = other_owner(
            self.records, encoders, self.index.galleries(self.records), views, person
        )
        if other and not other.details.duplicate_allowed:
            raise Disagreement(
                Side(other.enrollment),
                f"this eye is enrolled here as {other.details.subject!r}; run `irislatch drop` on"
                " the one to give up",
            )

    def _add_irises(self, person: Person, theirs: Enrolled, new: list[Iris]) -> None:
        self.records.irises.add(person, new)
        if theirs.last_used:
            self.records.people.mark_used(person, theirs.last_used)
        if new:
            self.records.conflicts.clear(person.enrollment)
            self.records.audit.record(
                "enroll", person, "added", f"by {self.source.event}, {len(new)} new"
            )

    def _stays_purged(self, absence: Absence) -> bool:
        """Another kiosk's clock alone purges nobody here."""
        return absence.is_purged and self.records.clock.has_passed(latest(absence.expiries))


def _by_eye(irises: list[Iris], eyes: set[Eye]) -> dict[Eye, list[Iris]]:
    return {eye: [iris for iris in irises if iris.eye == eye] for eye in sorted(eyes)}

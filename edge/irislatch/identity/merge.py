"""Take another store's changes into this one, in any order, to the same end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from irislatch.core.errors import EnrollmentConflict, Eye
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.duplicates import other_owner
from irislatch.identity.encoder_cache import EncoderCache
from irislatch.identity.incoming_codes import IncomingCodes
from irislatch.identity.one_person import unconfirmed_eyes
from irislatch.store.absent import Absence
from irislatch.store.details import Details, earliest
from irislatch.store.file import Step, Store
from irislatch.store.index import Index
from irislatch.store.irises import Iris
from irislatch.store.marks import Origin
from irislatch.store.people import DamagedRecord, Person
from irislatch.store.records import Records
from irislatch.store.removals import Erasure, Tombstone
from irislatch.store.retention import purge
from irislatch.store.revisions import current_revision
from irislatch.store.transfer import Enrolled, Part

LOG_SECONDS = 2  # to wait for erased rows to leave the log; after that, a later write empties it


@dataclass
class Conflict:
    subject: str
    message: str


@dataclass
class MergeReport:
    added: int = 0
    updated: int = 0
    erased: int = 0
    conflicts: list[Conflict] = field(default_factory=list)  # their templates were left out
    missing_since: int | None = None  # the export starts later than this store has read its source
    from_a_copy: bool = False  # two stores that began as copies of one file have been read

    def __str__(self) -> str:
        lines = [f"{self.added} added, {self.updated} updated, {self.erased} erased"]
        lines += [
            f"Conflict, left out: {each.subject!r}: {each.message}" for each in self.conflicts
        ]
        if self.missing_since is not None:
            lines.append(
                f"Earlier changes are missing: import an export since {self.missing_since}"
            )
        if self.from_a_copy:
            lines.append(
                "That store began as a copy of another, so they share a key: run"
                " `irislatch store rekey` there"
            )
        return "\n".join(lines)


@dataclass
class Merger:
    store: Store
    index: Index
    encoders: EncoderCache
    actor: str
    is_restore: bool = False
    why_no_newcomers: str | None = None
    report: MergeReport = field(default_factory=MergeReport)
    codes: IncomingCodes = field(default_factory=IncomingCodes)
    # While the store holds only what this merge brought, nobody needs to be searched for.
    alone_at_revision: int | None = 0

    @property
    def event(self) -> str:
        return "restore" if self.is_restore else "import"

    def merge(self, parts: Iterable[Part]) -> MergeReport:
        origin = None
        for part in parts:
            origin = origin or part.origin
            if part.bundle:
                self.codes.take(self.store, self.actor, part.bundle)
            self.store.write_in_turns(
                self.actor,
                [partial(self._run, step) for step in self._steps(part)],
                before_each=self._get_ready if part.people else None,
                undo=self.index.clear,
            )
        assert origin
        self.store.write_in_turns(self.actor, [partial(self._finish, origin)])
        self.store.empty_log(LOG_SECONDS)
        if self.index.is_loaded:
            self.index.load()  # what was erased leaves this process's memory too
        return self.report

    def _steps(self, part: Part) -> Iterator[Step]:
        yield from (partial(self._take_erasure, each) for each in part.erasures)
        yield from (partial(self._take_tombstone, each) for each in part.tombstones)
        yield from (partial(self._take_absence, each) for each in part.absences)
        yield from (partial(self._take_person, each) for each in part.people)

    def _get_ready(self) -> None:
        """Whatever is slow to load, before the store is locked."""
        with self.store.reading() as records:
            is_alone = current_revision(records.database) == self.alone_at_revision
            if not is_alone:
                self.encoders.by_code(records)
        if not is_alone:
            self.index.load()

    def _run(self, step: Step, records: Records) -> None:
        if current_revision(records.database) != self.alone_at_revision:
            self.alone_at_revision = None
        step(records)
        if self.alone_at_revision is not None:
            self.alone_at_revision = current_revision(records.database)

    def _take_erasure(self, erasure: Erasure, records: Records) -> None:
        if enrollment := records.removals.add_erasure(erasure):
            self._take_tombstone(Tombstone.of_enrollment(enrollment), records, "erase")

    def _take_tombstone(self, tombstone: Tombstone, records: Records, event: str = "drop") -> None:
        if records.removals.add_tombstone(tombstone) is None:
            return
        if tombstone.id == tombstone.enrollment:
            records.audit.record(event, detail=f"{tombstone.id.hex()} by {self.event}")
            self.report.erased += 1
        else:
            person = records.people.by_enrollment(tombstone.enrollment)
            records.audit.record(event, person, detail=f"a template, by {self.event}")

    def _take_absence(self, theirs: Absence, records: Records) -> None:
        if records.removals.has_tombstone(theirs.enrollment):
            return
        person = records.people.by_enrollment(theirs.enrollment)
        if person is None:
            records.absences.keep(theirs)
            return
        absence = theirs.merged(Absence.of(person.enrollment, person.details))
        if _stays_purged(records, absence):
            purge(records, person, absence, f"by {self.event}")
            self.report.erased += 1
        elif self._amend(records, person, person.details.having(expiries=absence.expiries)):
            self.report.updated += 1

    def _take_person(self, theirs: Enrolled, records: Records) -> None:
        if records.removals.is_removed(theirs.enrollment, theirs.details):
            return
        try:
            if person := records.people.by_enrollment(theirs.enrollment):
                self._update(records, person, theirs)
            elif person := records.people.mend(theirs.enrollment, theirs.details):
                records.audit.record("mend", person, detail=f"by {self.event}")
                self._update(records, person, theirs, has_changed=True)
            else:
                self._add(records, theirs)
        except (EnrollmentConflict, DamagedRecord) as conflict:
            self.report.conflicts.append(Conflict(theirs.details.subject, str(conflict)))

    def _update(
        self, records: Records, person: Person, theirs: Enrolled, has_changed: bool = False
    ) -> None:
        """The terms come first, so that no conflict over an eye holds up a revocation."""
        details = person.details.merged(self._ordered(theirs.details))
        has_changed = self._amend(records, person, details) or has_changed
        person = person._replace(details=details)
        try:
            has_changed = self._mend_irises(records, person, theirs) or has_changed
            new = self._new_irises(records, person, theirs)
            self._require_one_person(records, person, theirs, new)
            self._require_no_other_owner(records, person, details, new)
            self._add_irises(records, person, theirs, new)
            has_changed = has_changed or bool(new)
        finally:
            if has_changed:
                self.report.updated += 1

    def _add(self, records: Records, theirs: Enrolled) -> None:
        known = records.absences.get(theirs.enrollment)
        absence = Absence.of(
            theirs.enrollment, self._ordered(theirs.details) if known else theirs.details
        ).merged(known)
        details = theirs.details.having(expiries=absence.expiries)
        namesake = records.people.find(details.subject)
        if _stays_purged(records, absence) or (absence.is_purged and namesake):
            records.absences.keep(absence)
            return
        try:
            if namesake:
                self._refuse_second_enrollment(records, namesake, details)
            if self.why_no_newcomers:
                raise EnrollmentConflict(self.why_no_newcomers)
            new = self._new_irises(records, None, theirs)
            self._require_no_other_owner(records, None, details, new)
        except EnrollmentConflict:
            records.absences.keep(absence)
            raise
        records.absences.forget(theirs.enrollment)
        self._add_irises(records, records.people.add(details, theirs.enrollment), theirs, new)
        self.report.added += 1

    def _refuse_second_enrollment(self, records: Records, ours: Person, theirs: Details) -> None:
        """They may be one person, so the earlier expiry holds for both."""
        expiries = ours.details.expiries.beside(self._ordered(theirs).expiries)
        if earliest(expiries) != ours.details.expires_at:
            self._amend(records, ours, ours.details.having(expiries=expiries))
            self.report.updated += 1
        raise EnrollmentConflict(
            "each store enrolled this ID separately; run `irislatch drop` on the one to give up"
        )

    def _ordered(self, theirs: Details) -> Details:
        """A backup's changes from before they had an order are older than the store's own."""
        if not self.is_restore:
            return theirs
        return theirs.having(
            consents=theirs.consents.without_unordered(),
            expiries=theirs.expiries.without_unordered(),
        )

    def _amend(self, records: Records, person: Person, details: Details) -> bool:
        """Returns whether the terms that hold have changed."""
        if details != person.details:
            records.people.update(person, details)
        if change := person.details.describe_change(details):
            records.audit.record("amend", person, detail=f"{change}, by {self.event}")
        return bool(change)

    def _mend_irises(self, records: Records, person: Person, theirs: Enrolled) -> bool:
        here = {each.id for each in records.irises.labels(person)}
        damaged = here - {each.id for each in records.irises.intact(person)}
        copies = [
            Iris(id, eye, Template.from_bytes(data))
            for id, eye, data in theirs.irises
            if id in damaged
        ]
        for iris in copies:
            self.codes.require_ours(records, iris.template.format)
            records.irises.remove(person.number, iris.id)
            records.irises.add(person, [iris])
            records.audit.record("mend", person, detail=f"{iris.eye} eye, by {self.event}")
        return bool(copies)

    def _new_irises(self, records: Records, person: Person | None, theirs: Enrolled) -> list[Iris]:
        here = {each.id for each in records.irises.labels(person)} if person else set()
        new = [
            Iris(id, eye, Template.from_bytes(data))
            for id, eye, data in theirs.irises
            if id not in here and not records.removals.has_tombstone(id)
        ]
        for iris in new:
            self.codes.require_ours(records, iris.template.format)
        return new

    def _require_one_person(
        self, records: Records, person: Person, theirs: Enrolled, new: list[Iris]
    ) -> None:
        """Each kiosk may have given the ID a new eye, but not both at once."""
        their_ids = {id for id, _, _ in theirs.irises}
        labels = records.irises.labels(person)
        shared = {each.eye for each in labels if each.id in their_ids}
        our_eyes = {each.eye for each in labels if each.id not in their_ids}
        if not new or not our_eyes:
            return
        ours = [iris for iris in records.irises.intact(person) if iris.id not in their_ids]
        encoders = self.encoders.by_code(records)
        doubted = unconfirmed_eyes(encoders, _by_eye(ours, our_eyes), shared, new)
        their_eyes = {iris.eye for iris in new}
        if doubted and unconfirmed_eyes(encoders, _by_eye(new, their_eyes), shared, ours):
            raise EnrollmentConflict(
                "each store gave this ID a different eye; to give up this store's, run"
                f" `irislatch drop --eye {doubted[0]}` on it"
            )

    def _require_no_other_owner(
        self, records: Records, person: Person | None, details: Details, new: list[Iris]
    ) -> None:
        if not new or details.duplicate_allowed or self.alone_at_revision is not None:
            return

        def views(encoder: Encoder) -> list[Template]:
            return [iris.template for iris in new if iris.template.format.id == encoder.code_id]

        encoders = self.encoders.by_code(records)
        other = other_owner(records, encoders, self.index.galleries(records), views, person)
        if other and not other.details.duplicate_allowed:
            raise EnrollmentConflict(
                f"this eye is enrolled here as {other.details.subject!r}; run `irislatch drop` on"
                " the one to give up"
            )

    def _add_irises(
        self, records: Records, person: Person, theirs: Enrolled, new: list[Iris]
    ) -> None:
        records.irises.add(person, new)
        if theirs.last_used:
            records.people.mark_used(person, theirs.last_used)
        if new:
            records.audit.record("enroll", person, "added", f"by {self.event}, {len(new)} new")

    def _finish(self, origin: Origin, records: Records) -> None:
        """After a conflict or a gap nothing is noted, so the next exchange offers it all again."""
        report = self.report
        if not self.is_restore:
            report.from_a_copy = records.marks.is_from_a_copy(origin)
            read = records.marks.read_up_to(origin)
            if origin.since > read:
                report.missing_since = read
            elif not report.conflicts:
                records.marks.note_read(origin)
        counts = f"{report.added} added, {report.updated} updated, {report.erased} erased"
        detail = f"from {origin.store}: {counts}, {len(report.conflicts)} conflicts"
        records.audit.record(self.event, detail=detail)


def _stays_purged(records: Records, absence: Absence) -> bool:
    """Another kiosk's clock alone purges nobody here."""
    return absence.is_purged and records.clock.has_passed(earliest(absence.expiries))


def _by_eye(irises: list[Iris], eyes: set[Eye]) -> dict[Eye, list[Iris]]:
    return {eye: [iris for iris in irises if iris.eye == eye] for eye in sorted(eyes)}

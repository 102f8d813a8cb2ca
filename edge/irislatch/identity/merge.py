"""Take another store's enrollments and erasures into this one, in any order, to the same end."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from irislatch.core.errors import EnrollmentConflict, Eye, IrisError
from irislatch.core.template import CodeFormat, Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import same_eye
from irislatch.identity.duplicates import other_owner
from irislatch.identity.encoder_cache import EncoderCache
from irislatch.inference.bundle import Bundle
from irislatch.store.index import Galleries
from irislatch.store.people import Details, Iris, Person, Tombstone
from irislatch.store.records import Records
from irislatch.store.transfer import Enrolled, Origin, Part, position, set_peer_revision


@dataclass
class Conflict:
    subject: str
    message: str


@dataclass
class MergeReport:
    added: int = 0
    updated: int = 0
    erased: int = 0
    conflicts: list[Conflict] = field(default_factory=list)  # these subjects were left out
    missing_since: int | None = None  # the export starts later than this store has read its source

    def __str__(self) -> str:
        lines = [f"{self.added} added, {self.updated} updated, {self.erased} erased"]
        lines += [
            f"Conflict, left out: {each.subject!r}: {each.message}" for each in self.conflicts
        ]
        if self.missing_since is not None:
            lines.append(
                f"Earlier changes are missing: import an export since {self.missing_since}"
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class Merger:
    records: Records
    encoders: EncoderCache
    galleries: Galleries
    report: MergeReport = field(default_factory=MergeReport)
    formats: dict[str, CodeFormat] = field(default_factory=dict)  # ours, by code ID
    mismatches: dict[str, str] = field(default_factory=dict)  # how their code differs, by its ID

    def merge(self, parts: Iterable[Part], event: str) -> MergeReport:
        origin = None
        for part in parts:
            origin = origin or part.origin
            if part.bundle:
                self._take_bundle(Bundle.read(part.bundle.__getitem__, "the import"))
            for tombstone in map(Tombstone._make, part.tombstones):
                if self.records.people.add_tombstone(tombstone):
                    self.records.audit.record("erase", detail=tombstone.id.hex())
                    self.report.erased += 1
            for enrolled in part.people:
                try:
                    self._take(enrolled, event)
                except EnrollmentConflict as conflict:
                    self.report.conflicts.append(Conflict(enrolled.details.subject, str(conflict)))
        assert origin
        self._note_progress(origin)
        self.records.audit.record(
            event, detail=f"from {origin.store}, {len(self.report.conflicts)} conflicts"
        )
        return self.report

    def _take_bundle(self, theirs: Bundle) -> None:
        """The store keeps its own copy of a code, whose thresholds are for its own camera."""
        bundles, code_id = self.records.bundles, theirs.code_id
        if code_id not in bundles.kept():
            bundles.keep(theirs)
        ours = bundles.load(code_id)
        self.formats[code_id] = ours.manifest.code
        try:
            theirs.require_same_code(ours, "this store")
        except IrisError as error:  # its people are left out, but erasures must still arrive
            self.mismatches[code_id] = str(error)

    def _require_our_code(self, code: CodeFormat) -> None:
        if code.id in self.mismatches:
            raise EnrollmentConflict(self.mismatches[code.id])
        if code != self.formats.get(code.id):
            raise EnrollmentConflict(f"a template does not have the geometry of code {code.id}")

    def _take(self, theirs: Enrolled, event: str) -> None:
        people = self.records.people
        if people.has_tombstone(theirs.enrollment):
            return
        person = people.find(theirs.details.subject)
        if person and person.enrollment != theirs.enrollment:
            raise EnrollmentConflict("each store enrolled this ID separately; erase one of the two")
        own = people.irises(person) if person else []
        new = [
            Iris(id, eye, Template.from_bytes(data))
            for id, eye, data in theirs.irises
            if all(id != iris.id for iris in own) and not people.has_tombstone(id)
        ]
        for iris in new:
            self._require_our_code(iris.template.format)
        self._require_consistent(theirs, person, own, new)
        if person is None:
            person = people.add(theirs.details, theirs.enrollment)
            self.report.added += 1
        elif _rank(theirs.details) > _rank(person.details):
            people.update(person, theirs.details)
            self.report.updated += 1
        elif new:
            self.report.updated += 1
        people.add_irises(person, new)
        if theirs.last_used:
            people.mark_used(person, theirs.last_used)
        if new:
            self.records.audit.record("enroll", person, "added", f"by {event}, {len(new)} new")

    def _require_consistent(
        self, theirs: Enrolled, person: Person | None, own: list[Iris], new: list[Iris]
    ) -> None:
        if not new or not self.galleries:
            return
        encoders = self.encoders.by_code(self.records)
        shared = {id for id, _, _ in theirs.irises}
        # What both stores have was checked where it was enrolled; what only this one has was not.
        only_ours = _by_code_and_eye(iris for iris in own if iris.id not in shared)
        for (code_id, eye), others in _by_code_and_eye(new).items():
            pairs = list(product(only_ours[code_id, eye], others))
            if pairs and not any(same_eye(encoders[code_id], *pair) for pair in pairs):
                raise EnrollmentConflict(f"a different {eye} eye was enrolled here; replace one")

        def views(encoder: Encoder) -> list[Template]:
            return [iris.template for iris in new if iris.template.format.id == encoder.code_id]

        if not theirs.details.duplicate_allowed:
            other = other_owner(self.records, encoders, self.galleries, views, person)
            if other and not other.details.duplicate_allowed:
                raise EnrollmentConflict(f"this eye is enrolled here as {other.details.subject!r}")

    def _note_progress(self, origin: Origin) -> None:
        """After a conflict or a gap nothing is noted, so the next exchange offers it all again."""
        known = position(self.records).imported.get(origin.store, 0)
        if origin.since > known:
            self.report.missing_since = known
        elif not self.report.conflicts:
            set_peer_revision(self.records, origin.store, max(origin.revision, known))


def _by_code_and_eye(irises: Iterable[Iris]) -> defaultdict[tuple[str, Eye], list[Template]]:
    templates = defaultdict(list)
    for iris in irises:
        templates[iris.template.format.id, iris.eye].append(iris.template)
    return templates


def _rank(details: Details) -> tuple[int, float, str]:
    """Of two changes made apart, the earlier expiry wins."""
    expiry = math.inf if details.expires_at is None else details.expires_at
    return details.version, -expiry, details.model_dump_json()

"""What an enrollment must satisfy, and how it is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from irislatch.core.errors import DuplicateEye, EnrollmentConflict, Eye, IrisError
from irislatch.core.subject import require_fit_for_new_subject
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import same_eye
from irislatch.identity.duplicates import other_owner
from irislatch.identity.eyes_to_enroll import MAX_CAPTURES
from irislatch.identity.options import EnrollOptions
from irislatch.identity.probe import Encoders, Probe, views_of
from irislatch.store.details import Details, Expiries, dates, id_digest
from irislatch.store.index import Galleries
from irislatch.store.irises import Iris
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.store.removals import Tombstone
from irislatch.store.schema import new_id

ByEye = dict[Eye, list[Probe]]


class StoredEye(NamedTuple):
    label: Eye
    added: int  # templates


@dataclass(frozen=True)
class Enroller:
    """Enrolls inside one write transaction, so racing requests cannot both pass its checks."""

    records: Records
    encoder: Encoder
    encoders: Encoders
    galleries: Galleries

    def enroll(self, subject: str, eyes: ByEye, options: EnrollOptions) -> dict[Eye, StoredEye]:
        """All the eyes or none. The result has the labels that were given as its keys."""
        known = self.records.people.find(subject)
        person = known or self._add_person(subject, options)
        details = person.details
        if known and options.amend:
            details = options.applied_to(details, self.records.clock.system)

        replaced = self._drop_replaced(person, eyes) if options.replace else set()
        if known:
            self._require_proof_of_owner(person, eyes, replaced, options)
        stored = {}
        for eye in self._known_first(person, eyes):
            label, new = self._templates_to_store(person, eye, eyes[eye], options.add)
            if new and self._is_allowed_duplicate(person, eyes[eye], options):
                details = details.with_fields(duplicate_allowed=True)
            self.records.irises.add(person, [Iris(new_id(), label, each) for each in new])
            change = "added" if new else "unchanged"
            outcome = "replaced" if options.replace else change
            self.records.audit.record("enroll", person, outcome, f"{label} eye, {len(new)} new")
            stored[eye] = StoredEye(label, len(new))

        if details != person.details:
            self.records.people.update(person, details)
        if change := person.details.describe_change(details):
            self.records.audit.record("amend", person, detail=change)
        return stored

    def _add_person(self, subject: str, options: EnrollOptions) -> Person:
        require_fit_for_new_subject(subject)
        erasures = self.records.removals.erasures_of(id_digest(subject))
        purged = [each for each in self.records.absences.of(subject) if each.purged_under]
        if not options.allow_erased and (erasures or purged):
            raise EnrollmentConflict(
                "This ID was erased, or purged after its expiry; --allow-erased enrolls it again"
            )
        now = self.records.clock.system
        # The expiry of any purge that is not named here will hold for this enrollment too.
        overruled = frozenset(id for each in purged for id in dates(each.expiries))
        details = Details(
            subject=subject,
            enrolled_at=now,
            expiries=Expiries(replaced=overruled),
            after_erasures=erasures,
        )
        # So does that of another kiosk's enrollment, unless a date is given for this very person.
        enrollment = new_id()
        restrict = partial(self.records.absences.restrict, enrollment)
        details = options.applied_to(restrict(details) if options.amend else details, now)
        return self.records.people.add(restrict(details), enrollment)

    def _drop_replaced(self, person: Person, eyes: ByEye) -> set[Eye]:
        """Returns those of the eyes that take another's place."""
        own = self.records.irises.labels(person)
        if "unknown" in eyes and any(each.eye != "unknown" for each in own):
            raise IrisError("Say which eye to replace")
        old = [each for each in own if each.eye == "unknown" or each.eye in eyes]
        self._drop(person, [each.id for each in old])
        if len(old) == len(own):
            return set(eyes)
        return {each.eye for each in old}

    def _require_proof_of_owner(
        self, person: Person, eyes: ByEye, replaced: set[Eye], options: EnrollOptions
    ) -> None:
        """A mistyped ID must not quietly hand someone's access to a second person."""
        own = self.records.irises.of(person)
        is_owner = any(self._enrolled_as(person, own, probes, eye) for eye, probes in eyes.items())
        if is_owner or replaced.issuperset(eyes):
            return
        for eye in eyes:
            _require_free_side(person, own, eye)
        if not options.add:
            raise EnrollmentConflict(
                f"{person.details.subject!r} is already enrolled, and this may be someone else's"
                " eye. Give a capture of the enrolled eye with it, or use add"
            )

    def _known_first(self, person: Person, eyes: ByEye) -> list[Eye]:
        """An eye of unknown side must get its label before the other can join it."""
        own = self.records.irises.of(person)
        known = [eye for eye in eyes if self._enrolled_as(person, own, eyes[eye], eye)]
        return known + [eye for eye in eyes if eye not in known]

    def _templates_to_store(
        self, person: Person, eye: Eye, probes: list[Probe], add: bool
    ) -> tuple[Eye, list[Template]]:
        """And the label to store them under."""
        own = self.records.irises.of(person)
        templates = list(dict.fromkeys(probe.template(self.encoder) for probe in probes))
        label = self._enrolled_as(person, own, probes, eye)
        if label is None:
            _require_free_side(person, own, eye)
            return eye, templates

        known = [iris for iris in own if iris.eye == label]
        if label == "unknown" and eye != "unknown":
            self._relabel(person, known, eye)
            label = eye
        stored = [iris.template for iris in known]
        new = [each for each in templates if each not in stored] if add else []
        if new and len(stored) + len(new) > MAX_CAPTURES:
            raise IrisError(f"An eye has at most {MAX_CAPTURES} templates; replace them instead")
        return label, new

    def _enrolled_as(
        self, person: Person, own: list[Iris], probes: list[Probe], eye: Eye
    ) -> Eye | None:
        """The label under which the subject already has this eye, or None if it is a new one."""
        for iris in own:
            encoder = self.encoders[iris.template.format.id]
            is_other_side = _are_opposite(eye, iris.eye)
            if is_other_side:
                views = views_of(probes, encoder)
            else:
                views = [probe.template(encoder) for probe in probes]
            if any(same_eye(encoder, view, iris.template) for view in views):
                if is_other_side:
                    subject = person.details.subject
                    raise EnrollmentConflict(f"This is the {iris.eye} eye of {subject!r}")
                return iris.eye
        return None

    def _is_allowed_duplicate(
        self, person: Person, probes: list[Probe], options: EnrollOptions
    ) -> bool:
        """Does someone else have this eye? Raises if so, unless the options allow it."""
        views = partial(views_of, probes)
        other = other_owner(self.records, self.encoders, self.galleries, views, person)
        if other is None:
            return False
        if not options.allow_duplicate:
            raise DuplicateEye(other.details.subject)
        self.records.audit.record("duplicate_override", person, detail=other.enrollment.hex())
        return True

    def _relabel(self, person: Person, irises: list[Iris], eye: Eye) -> None:
        self._drop(person, [iris.id for iris in irises])
        self.records.irises.add(person, [Iris(new_id(), eye, iris.template) for iris in irises])

    def _drop(self, person: Person, ids: Iterable[bytes]) -> None:
        for id in ids:
            self.records.removals.add_tombstone(Tombstone(id, person.enrollment))


def log_refusal(records: Records, subject: str, conflict: EnrollmentConflict) -> None:
    """A duplicate is logged under the eye's owner, as the other ID may be nobody's."""
    if isinstance(conflict, DuplicateEye):
        owner = records.people.find(conflict.owner)
        records.audit.record("enroll", owner, "refused", "their eye, under another ID")
    elif person := records.people.find(subject):
        records.audit.record("enroll", person, "refused", "another eye, under their ID")


def _require_free_side(person: Person, own: list[Iris], eye: Eye) -> None:
    for iris in own:
        if not _are_opposite(eye, iris.eye):
            raise EnrollmentConflict(
                f"{person.details.subject!r} is enrolled with a different eye ({iris.eye}). A"
                " second eye needs both labeled left and right; changing an eye takes replace"
            )


def _are_opposite(eye: Eye, other: Eye) -> bool:
    return {eye, other} == {"left", "right"}

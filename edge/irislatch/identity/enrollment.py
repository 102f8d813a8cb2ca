"""What an enrollment must satisfy, and how it is stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from irislatch.core.decision import Enrollment
from irislatch.core.errors import EnrollmentConflict, Eye, IrisError
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import same_eye
from irislatch.identity.duplicates import other_owner
from irislatch.identity.eyes_to_enroll import MAX_CAPTURES, EyesToEnroll
from irislatch.identity.options import EnrollOptions
from irislatch.identity.probe import Encoders, Probe, views_of
from irislatch.store.index import Galleries
from irislatch.store.people import Details, Iris, Person, Tombstone
from irislatch.store.records import Records
from irislatch.store.schema import new_id


@dataclass(frozen=True)
class Enroller:
    """Enrolls inside one write transaction, so racing requests cannot both pass its checks."""

    records: Records
    encoder: Encoder
    encoders: Encoders
    galleries: Galleries

    def enroll(self, subject: str, eyes: EyesToEnroll, options: EnrollOptions) -> Enrollment:
        people, audit = self.records.people, self.records.audit
        now = self.records.clock.system
        known = people.find(subject)
        person = known or people.add(Details(subject=subject, enrolled_at=now))
        details = person.details
        if options.amend or known is None:
            details = options.applied_to(details, now)

        added = 0
        labels: list[Eye] = []
        for eye, probes in eyes.probes.items():
            if options.replace:
                self._drop_replaced(person, eye)
            label, new = self._templates_to_store(person, eye, probes, options.add)
            if new and self._is_allowed_duplicate(person, probes, options):
                details = details.model_copy(update={"duplicate_allowed": True}).revised()
            people.add_irises(person, [Iris(new_id(), label, template) for template in new])
            change = "added" if new else "unchanged"
            outcome = "replaced" if options.replace else change
            audit.record("enroll", person, outcome, f"{label} eye, {len(new)} new")
            added += len(new)
            labels.append(label)

        if details != person.details:
            people.update(person, details)
            if known:
                audit.record("amend", person)
        side = "both" if len(labels) > 1 else labels[0]
        return Enrollment(subject, side, added, len(people.eyes(person)), eyes.refused)

    def _drop_replaced(self, person: Person, eye: Eye) -> None:
        own = self.records.people.irises(person)
        if eye == "unknown" and any(iris.eye != eye for iris in own):
            raise IrisError("Say which eye to replace")
        self._drop(person, [iris for iris in own if iris.eye in (eye, "unknown")])

    def _templates_to_store(
        self, person: Person, eye: Eye, probes: list[Probe], add: bool
    ) -> tuple[Eye, list[Template]]:
        """And the label to store them under."""
        own = self.records.people.irises(person)
        templates = list(dict.fromkeys(probe.template(self.encoder) for probe in probes))
        label = self._enrolled_as(person, own, probes, eye)
        if label is None:
            return eye, templates

        known = [iris.template for iris in own if iris.eye == label]
        if label == "unknown" and eye != "unknown":
            self._relabel(person, own, eye)  # now that its side is known, the other eye can follow
            label = eye
        new = [each for each in templates if each not in known] if add else []
        if new and len(known) + len(new) > MAX_CAPTURES:
            raise IrisError(f"An eye has at most {MAX_CAPTURES} templates; replace them instead")
        return label, new

    def _enrolled_as(
        self, person: Person, own: list[Iris], probes: list[Probe], eye: Eye
    ) -> Eye | None:
        """The label under which the subject already has this eye, or None if it is a new one.

        A new eye joins a subject only as the other of a labeled pair, so that a mistyped ID cannot
        quietly hand their access to a second person.
        """
        subject = person.details.subject
        for iris in own:
            encoder = self.encoders[iris.template.format.id]
            is_other_side = {eye, iris.eye} == {"left", "right"}
            if is_other_side:
                views = views_of(probes, encoder)
            else:
                views = [probe.template(encoder) for probe in probes]
            if any(same_eye(encoder, view, iris.template) for view in views):
                if is_other_side:
                    raise EnrollmentConflict(f"This is the {iris.eye} eye of {subject!r}")
                return iris.eye
        for iris in own:
            if {eye, iris.eye} != {"left", "right"}:
                raise EnrollmentConflict(
                    f"{subject!r} is enrolled with a different eye ({iris.eye}). A second eye needs"
                    " both labeled left and right; changing an eye takes replace"
                )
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
            raise EnrollmentConflict(f"This eye is already enrolled as {other.details.subject!r}")
        self.records.audit.record("duplicate_override", person, detail=other.enrollment.hex())
        return True

    def _relabel(self, person: Person, irises: list[Iris], eye: Eye) -> None:
        self._drop(person, irises)
        relabeled = [Iris(new_id(), eye, iris.template) for iris in irises]
        self.records.people.add_irises(person, relabeled)

    def _drop(self, person: Person, irises: Iterable[Iris]) -> None:
        for iris in irises:
            self.records.people.add_tombstone(Tombstone(iris.id, person.enrollment))

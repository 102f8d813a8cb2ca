"""What an enrollment must satisfy, and how it is stored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from irislatch.core.decision import DEFAULT_FMR, Enrollment, identified, search_fmr
from irislatch.core.errors import EnrollmentConflict, Eye, IrisError
from irislatch.core.subject import Consent, Expiry, expiry_time, normalize
from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.identity.eyes_to_enroll import MAX_CAPTURES, Captures, same_eye
from irislatch.identity.probe import Encoders, Probe, views_of
from irislatch.matching.gallery import Gallery
from irislatch.store.clock import as_text
from irislatch.store.people import Details, Iris, Person, Tombstone
from irislatch.store.records import Records
from irislatch.store.schema import new_id


@dataclass(frozen=True)
class Terms:
    """What is None stays as it is."""

    consent: Consent | str | None = None
    expires: Expiry | None = None
    add: bool = False
    replace: bool = False
    allow_duplicate: bool = False
    amend: bool = True  # the consent and expiry also hold for a subject who is already enrolled

    def __post_init__(self) -> None:
        if self.add and self.replace:
            raise IrisError("Choose add or replace, not both")
        self.applied_to(Details(subject="", enrolled_at=0), 0)  # refuses bad values early

    def applied_to(self, details: Details, now: float) -> Details:
        changes: dict[str, object] = {}
        if self.expires is not None:
            changes["expires_at"] = expiry_time(self.expires)
        if self.consent is not None:
            consent, known = _cleaned(self.consent), details.consent
            if not known or consent not in (known, replace(known, given_at=None)):
                changes["consent"] = replace(consent, given_at=consent.given_at or as_text(now))
        changed = details.model_copy(update=changes)
        return changed if changed == details else revised(changed)


@dataclass(frozen=True)
class Registrar:
    """Enrolls inside one write transaction, so racing requests cannot both pass its checks."""

    records: Records
    encoder: Encoder
    encoders: Encoders
    galleries: Mapping[str, Gallery]

    def enroll(self, subject: str, captures: Captures, terms: Terms) -> Enrollment:
        people, now = self.records.people, self.records.clock.system
        known = people.find(subject)
        person = known or people.add(Details(subject=subject, enrolled_at=now))
        details = (
            known.details if known and not terms.amend else terms.applied_to(person.details, now)
        )
        added, labels = 0, list[Eye]()
        for eye, probes in captures.eyes.items():
            label, new = self._make_room(person, eye, probes, terms)
            if other := self._owner(probes, person) if new else None:
                if not terms.allow_duplicate:
                    raise EnrollmentConflict(
                        f"This eye is already enrolled as {other.details.subject!r}"
                    )
                details = revised(details.model_copy(update={"duplicate_allowed": True}))
                self.records.audit.record(
                    "duplicate_override", person, detail=other.enrollment.hex()
                )
            people.add_irises(person, [Iris(new_id(), label, template) for template in new])
            change = "replaced" if terms.replace else "added" if new else "unchanged"
            self.records.audit.record("enroll", person, change, f"{label} eye, {len(new)} new")
            added, labels = added + len(new), [*labels, label]
        if details != person.details:
            people.update(person, details)
            if known:
                self.records.audit.record("amend", person)
        side = "both" if len(labels) > 1 else labels[0]
        return Enrollment(subject, side, added, len(people.eyes(person)), captures.refused)

    def _make_room(
        self, person: Person, eye: Eye, probes: list[Probe], terms: Terms
    ) -> tuple[Eye, list[Template]]:
        """The label to store this eye under, and the templates that are to be stored."""
        own = self.records.people.irises(person)
        templates = [p.template(self.encoder) for p in probes]
        if terms.replace:
            if eye == "unknown" and any(iris.eye != eye for iris in own):
                raise IrisError("Say which eye to replace")
            self._drop(person, replaced := [iris for iris in own if iris.eye in (eye, "unknown")])
            own = [iris for iris in own if iris not in replaced]
        if not (label := self._enrolled_as(person, own, probes, eye)):
            return eye, list(dict.fromkeys(templates))
        if label == "unknown" != eye:  # now that its side is known, the other eye can follow
            self._drop(person, own)
            self.records.people.add_irises(
                person, [Iris(new_id(), eye, iris.template) for iris in own]
            )
        known = [iris.template for iris in own if iris.eye == label]
        new = [each for each in dict.fromkeys(templates) if terms.add and each not in known]
        if new and len(known) + len(new) > MAX_CAPTURES:
            raise IrisError(f"An eye has at most {MAX_CAPTURES} templates; replace them instead")
        return (eye if label == "unknown" else label), new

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
            views = (
                views_of(probes, encoder)
                if is_other_side
                else [p.template(encoder) for p in probes]
            )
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

    def _owner(self, probes: list[Probe], person: Person) -> Person | None:
        views = partial(views_of, probes)
        return other_owner(self.records, self.encoders, self.galleries, views, person)

    def _drop(self, person: Person, irises: Iterable[Iris]) -> None:
        for iris in irises:
            self.records.people.bury(Tombstone(iris.id, person.enrollment))


def other_owner(
    records: Records,
    encoders: Encoders,
    galleries: Mapping[str, Gallery],
    views: Callable[[Encoder], list[Template]],
    person: Person | None,
) -> Person | None:
    """Whoever else has this eye, on either side. The threshold tightens with the gallery."""
    size = sum(map(len, galleries.values()))
    for code_id, gallery in galleries.items():
        templates = views(encoder := encoders[code_id])
        threshold = encoder.threshold(search_fmr(DEFAULT_FMR, size * len(templates)))
        for template in templates:
            for number in identified(gallery.search(template, top=2, within=threshold), threshold):
                other = records.people.by_number(number)
                if other and not (person and other.number == person.number):
                    return other
    return None


def _cleaned(consent: Consent | str) -> Consent:
    given = consent if isinstance(consent, Consent) else Consent(consent)
    purpose = given.purpose and normalize(given.purpose, "A purpose")
    time = given.given_at and normalize(given.given_at, "A time")
    return Consent(normalize(given.notice, "A consent notice"), purpose, time)


def revised(details: Details) -> Details:
    return details.model_copy(update={"version": details.version + 1})

"""Look after enrolled people."""

import base64
from dataclasses import asdict
from itertools import islice

from irislatch.core.errors import IrisError
from irislatch.core.subject import Consent, Expiry, Subject, normalize
from irislatch.identity.admin.base import AdminBase
from irislatch.identity.eyes_to_enroll import eye_label
from irislatch.identity.options import EnrollOptions
from irislatch.store.conflicts import Side
from irislatch.store.details import id_digest, restricted
from irislatch.store.records import Records
from irislatch.store.removals import Erasure, Tombstone


class SubjectAdmin(AdminBase):
    def require_known(self, subject: str) -> str:
        """Returns the ID as the store spells it. They may be damaged, or purged here alone."""
        subject = normalize(subject)
        with self._store.reading() as records:
            if not records.absences.of(subject):
                _enrollment_of(records, subject)
        return subject

    def erase(self, subject: str) -> int:
        """The person, here and wherever the news arrives."""
        subject = self.require_known(subject)
        with self._writing() as records:
            enrollment = records.removals.add_erasure(Erasure.of(subject))
            records.audit.record("erase", detail=enrollment.hex() if enrollment else "")
            records.lockouts.clear(subject)
            records.absences.forget_all_of(subject)
            if enrollment is None:
                return 0
            return records.removals.add_tombstone(Tombstone.of_enrollment(enrollment)) or 0

    def require_droppable(self, subject: str, eye: str | None = None) -> str:
        """Returns the ID as the store spells it."""
        subject = normalize(subject)
        with self._store.reading() as records:
            _side_in_conflict(records, subject, eye)
        return subject

    def drop(self, subject: str, eye: str | None = None) -> int:
        """This store's side of a conflict: its enrollment of the ID, or one eye of that.

        It goes from every kiosk that has it. Another enrollment of the ID lives on. Returns how
        many templates went.
        """
        subject = normalize(subject)
        with self._writing() as records:
            enrollment, side = _side_in_conflict(records, subject, eye)
            if side is None:
                _pass_on_revocation(records, enrollment)
                records.audit.record("drop", detail=enrollment.hex())
                return records.removals.add_tombstone(Tombstone.of_enrollment(enrollment)) or 0
            person = records.people.get(subject)
            ids = [each.id for each in records.irises.labels(person) if each.eye == side]
            for id in ids:
                records.removals.add_tombstone(Tombstone(id, enrollment))
            records.audit.record("drop", person, detail=f"{side} eye")
            return len(ids)

    def amend(
        self, subject: str, *, consent: Consent | str | None = None, expires: Expiry | None = None
    ) -> Subject:
        if consent is None and expires is None:
            raise IrisError("Give a consent or an expiry to change")
        options = EnrollOptions(consent, expires)
        with self._writing() as records:
            person = records.people.get(normalize(subject))
            details = options.applied_to(person.details, records.clock.system)
            change = person.details.describe_change(details)
            records.audit.record("amend", person, "done" if change else "unchanged", change)
            return records.describe(records.people.update(person, details))

    def unlock(self, subject: str) -> None:
        subject = normalize(subject)
        with self._writing() as records:
            records.lockouts.clear(subject)
            records.audit.record("unlock", records.people.find(subject))

    def subject_data(self, subject: str) -> dict[str, object]:
        """All that the store holds on someone, for them to take away."""
        with self._writing() as records:
            person = records.people.get(normalize(subject))
            records.audit.record("subject_export", person)
            templates = [
                {"eye": iris.eye, "template": base64.b64encode(iris.template.to_bytes()).decode()}
                for iris in records.irises.intact(person)
            ]
            history = list(map(asdict, records.audit.entries(about=person)))
            return asdict(records.describe(person)) | {"irises": templates, "audit": history}

    def page(self, after: int, limit: int, search: str = "") -> tuple[list[Subject], int | None]:
        """In the order enrolled, and where the next page starts."""
        search = search.strip() and normalize(search).casefold()
        with self._store.reading() as records:
            matching = (
                p for p in records.people.after(after) if search in p.details.subject.casefold()
            )
            people = list(islice(matching, limit + 1))
            following = people[limit - 1].number if len(people) > limit else None
            return list(map(records.describe, people[:limit])), following


def _enrollment_of(records: Records, subject: str) -> bytes:
    if not (enrollment := records.people.enrollment_with(id_digest(subject))):
        raise records.people.unknown(subject)
    return enrollment


def _side_in_conflict(records: Records, subject: str, eye: str | None) -> Side:
    """Anything else has no other side to live on, so dropping it would lose a member."""
    asked = Side(_enrollment_of(records, subject), None if eye is None else eye_label(eye))
    sides = records.conflicts.sides_of(asked.enrollment)
    if not sides:
        raise IrisError(
            f"This store knows of no conflict over {subject!r}, so nothing was dropped. If another"
            " store reports one, sync or import from it first. To remove the person, use"
            " `irislatch erase`"
        )
    if asked not in sides:
        what = f"the {sides[0].eye} eye" if sides[0].eye else "the whole enrollment"
        raise IrisError(
            f"The conflict is over {what} of {subject!r}, so only that can be dropped. To remove"
            " the person, use `irislatch erase`"
        )
    return asked


def _pass_on_revocation(records: Records, enrollment: bytes) -> None:
    """The other side of the conflict may be the same person, and not have heard of it yet."""
    person = records.people.by_enrollment(enrollment)
    if person and records.clock.has_passed(person.details.expires_at):
        for other in records.absences.of(person.details.subject):
            expiries = restricted(other.expiries, by=person.details.expiries)
            records.absences.keep(other.model_copy(update={"expiries": expiries}))

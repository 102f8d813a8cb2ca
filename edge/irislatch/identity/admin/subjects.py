"""Look after enrolled people."""

import base64
from dataclasses import asdict
from itertools import islice

from irislatch.core.errors import IrisError
from irislatch.core.subject import Consent, Expiry, Subject, normalize
from irislatch.identity.admin.base import AdminBase
from irislatch.identity.options import EnrollOptions


class SubjectAdmin(AdminBase):
    def erase(self, subject: str) -> int:
        subject = normalize(subject)
        with self._store.reading() as records:
            records.people.get(subject)  # a store that does not exist has nobody either
        with self._writing() as records:
            person = records.people.get(subject)
            records.audit.record("erase", detail=person.enrollment.hex())
            return records.people.erase(person)

    def amend(
        self, subject: str, *, consent: Consent | str | None = None, expires: Expiry | None = None
    ) -> Subject:
        if consent is None and expires is None:
            raise IrisError("Give a consent or an expiry to change")
        options = EnrollOptions(consent, expires)
        with self._writing() as records:
            person = records.people.get(normalize(subject))
            records.audit.record("amend", person)
            details = options.applied_to(person.details, records.clock.system)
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
                for iris in records.people.irises(person)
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

"""Who is enrolled."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from irislatch.core.errors import UnknownSubject
from irislatch.store.clock import Clock
from irislatch.store.details import Details, Expiries, id_digest, latest
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.revisions import next_revision
from irislatch.store.schema import new_id
from irislatch.store.slots import Slots
from irislatch.store.tables import table

SMALLEST_RECORD = 128  # bytes. Records come in a few sizes, so that freed slots are used again.
PERSON = (
    "SELECT people.number, enrollment, sealed, last_used"
    " FROM people LEFT JOIN slots ON slots.number = slot"
)


class Person(NamedTuple):
    number: int  # in this store
    enrollment: bytes  # random, and the same in every store
    details: Details
    last_used: float | None


class DamagedRecord(BrokenSeal):
    def __init__(self, subject: str) -> None:
        super().__init__(
            f"the record of {subject!r} is damaged or was tampered with; `irislatch store restore`"
            " or `store sync` mends it, and everyone else still passes"
        )


@dataclass
class People:
    """Only asking for someone by ID raises if their record is damaged; all else passes over it."""

    database: sqlite3.Connection
    key: Key
    clock: Clock
    slots: Slots
    store_name: str

    def find(self, subject: str) -> Person | None:
        query = f"{PERSON} WHERE tag = ?"
        rows = self.database.execute(query, [self.tag(id_digest(subject))]).fetchall()
        if not rows:
            return None
        person = next(self._opened(rows), None)
        if person is None or person.details.subject != subject:
            raise DamagedRecord(subject)
        return person

    def find_intact(self, subject: str) -> Person | None:
        """For a caller who must not learn that a damaged record has this ID."""
        with suppress(DamagedRecord):
            return self.find(subject)
        return None

    def get(self, subject: str) -> Person:
        if not (person := self.find(subject)):
            raise self.unknown(subject)
        return person

    def unknown(self, subject: str) -> UnknownSubject:
        return UnknownSubject(f"Unknown subject {subject!r}: not enrolled in {self.store_name}")

    def by_number(self, number: object) -> Person | None:
        return self._one("people.number = ?", number)

    def by_enrollment(self, enrollment: bytes) -> Person | None:
        return self._one("enrollment = ?", enrollment)

    def enrollment_with(self, digest: str) -> bytes | None:
        """Whoever has the ID of this digest, damaged or not."""
        query = "SELECT enrollment FROM people WHERE tag = ?"
        row = self.database.execute(query, [self.tag(digest)]).fetchone()
        return row[0] if row else None

    def is_found_by_id(self, person: Person) -> bool:
        return self.enrollment_with(id_digest(person.details.subject)) == person.enrollment

    def after(self, number: int = 0) -> Iterator[Person]:
        return self._all("people.number > ? ORDER BY people.number", number)

    def changed_after(self, revision: int) -> Iterator[Person]:
        return self._all("revision > ? ORDER BY revision", revision)

    def expired_before(self, moment: float) -> Iterator[Person]:
        """The column is only an index: what is sealed has the last word."""
        for person in self._all("purge_from < ?", moment):
            ended = latest(person.details.expiries)
            if ended is not None and ended < moment:
                yield person

    def is_expiry_disputed(self, details: Details) -> bool:
        """One standing date shuts them out, and another keeps them from being purged."""
        has_passed = self.clock.has_passed
        return has_passed(details.expires_at) and not has_passed(latest(details.expiries))

    def with_disputed_expiry(self) -> Iterator[Person]:
        expired = self._all("expires_at <= ?", self.clock.latest)
        return (person for person in expired if self.is_expiry_disputed(person.details))

    def count(self) -> int:
        return table(self.database, "people").count

    def tag(self, digest: str) -> bytes:
        return self.key.tag("id", digest)

    def add(self, details: Details, enrollment: bytes | None = None) -> Person:
        enrollment = enrollment or new_id()
        number = next_revision(self.database)
        slot = self.slots.add(enrollment, seal_details(self.key, enrollment, details))
        tag = self.tag(id_digest(details.subject))
        self.database.execute(
            "INSERT INTO people VALUES (?, ?, ?, ?, NULL, ?, ?, ?)",
            [number, enrollment, tag, slot, details.expires_at, self._purge_from(details), number],
        )
        return Person(number, enrollment, details, None)

    def update(self, person: Person, details: Details) -> Person:
        has_same_end = latest(details.expiries) == latest(person.details.expiries)
        self._rewrite(person.enrollment, details, keep_grace=has_same_end)
        return person._replace(details=details)

    def mend(self, enrollment: bytes, copy: Details) -> Person | None:
        """Put a copy in place of a damaged record, if there is one.

        The copy may be older, so the plain columns see to it that access ends no later than it
        did, and the purge comes no sooner.
        """
        query = "SELECT expires_at, purge_from FROM people WHERE enrollment = ?"
        if not (row := self.database.execute(query, [enrollment]).fetchone()):
            return None
        expires_at, purge_from = row
        expiries = copy.expiries
        if _is_before(expires_at, copy.expires_at):
            expiries = expiries.merged(Expiries().changed_to(expires_at))
        if _is_before(latest(expiries), purge_from):
            expiries = expiries.merged(Expiries().changed_to(purge_from))
        self._rewrite(enrollment, copy.with_fields(expiries=expiries), keep_grace=False)
        return self.by_enrollment(enrollment)

    def mark_used(self, person: Person, moment: float) -> None:
        self.database.execute(
            "UPDATE people SET last_used = max(ifnull(last_used, 0), ?) WHERE number = ?",
            [moment, person.number],
        )

    def limit_grace_start_to_now(self) -> None:
        """After a clock that was ahead has been put right."""
        self.database.execute(
            "UPDATE people SET purge_from = max(expires_at, :now)"
            " WHERE purge_from > :now AND purge_from > expires_at",
            {"now": self.clock.latest},
        )

    def _rewrite(self, enrollment: bytes, details: Details, keep_grace: bool) -> None:
        query = "SELECT slot FROM people WHERE enrollment = ?"
        (slot,) = self.database.execute(query, [enrollment]).fetchone()
        sealed = seal_details(self.key, enrollment, details)
        self.database.execute(
            "UPDATE people SET tag = :tag, slot = :slot, revision = :revision,"
            " expires_at = :expiry,"
            " purge_from = CASE WHEN :keep_grace THEN purge_from ELSE :purge_from END"
            " WHERE enrollment = :enrollment",
            {
                "tag": self.tag(id_digest(details.subject)),
                "slot": self.slots.replace(slot, enrollment, sealed),
                "revision": next_revision(self.database),
                "expiry": details.expires_at,
                "purge_from": self._purge_from(details),
                "keep_grace": keep_grace,
                "enrollment": enrollment,
            },
        )

    def _purge_from(self, details: Details) -> float | None:
        """The grace period never starts in the past, so a mistyped year can still be put right."""
        ended = latest(details.expiries)
        return None if ended is None else max(ended, self.clock.latest)

    def _one(self, condition: str, value: Any) -> Person | None:
        found = list(self._all(condition, value))  # to the end, so that no statement stays open
        return found[0] if found else None

    def _all(self, condition: str, value: Any) -> Iterator[Person]:
        return self._opened(self.database.execute(f"{PERSON} WHERE {condition}", [value]))

    def _opened(self, rows: Any) -> Iterator[Person]:
        for number, enrollment, sealed, last_used in rows:
            with suppress(BrokenSeal):
                details = Details.model_validate_json(self.key.unseal(sealed, enrollment))
                yield Person(number, enrollment, details, last_used)


def _is_before(moment: float | None, other: float | None) -> bool:
    """None is never."""
    return moment is not None and (other is None or moment < other)


def seal_details(key: Key, enrollment: bytes, details: Details) -> bytes:
    text = details.model_dump_json(exclude_defaults=True).encode()
    size = max(SMALLEST_RECORD, 1 << len(text).bit_length())
    return key.seal(text.ljust(size), enrollment)

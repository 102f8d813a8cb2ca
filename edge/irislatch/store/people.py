"""Who is enrolled, their templates, and the tombstones of what was erased."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from irislatch.core.errors import Eye, UnknownSubject
from irislatch.core.subject import Consent
from irislatch.core.template import CodeFormat, Template
from irislatch.store.clock import Clock
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.schema import new_id

PERSON = "SELECT number, enrollment, sealed, last_used FROM people"


class Details(BaseModel, frozen=True):
    subject: str
    enrolled_at: float
    consent: Consent | None = None
    expires_at: float | None = None
    duplicate_allowed: bool = False
    version: int = 0  # counts changes, so that kiosks agree on the newest without their clocks

    def revised(self) -> "Details":
        return self.model_copy(update={"version": self.version + 1})


class Person(NamedTuple):
    number: int  # in this store
    enrollment: bytes  # random, and the same in every store
    details: Details
    last_used: float | None


class Iris(NamedTuple):
    id: bytes
    eye: Eye
    template: Template


class Tombstone(NamedTuple):
    id: bytes  # of an enrollment, or of one of its templates
    enrollment: bytes


@dataclass
class People:
    database: sqlite3.Connection
    key: Key
    clock: Clock
    store_name: str
    has_erased: bool = False

    def find(self, subject: str) -> Person | None:
        person = self._one("tag = ?", self.key.tag("subject", subject))
        if person and person.details.subject != subject:
            raise BrokenSeal("a subject's record was swapped with another's")
        return person

    def get(self, subject: str) -> Person:
        if not (person := self.find(subject)):
            raise UnknownSubject(f"Unknown subject {subject!r}: not enrolled in {self.store_name}")
        return person

    def by_number(self, number: object) -> Person | None:
        return self._one("number = ?", number)

    def after(self, number: int = 0) -> Iterator[Person]:
        return self._all("number > ? ORDER BY number", number)

    def changed_after(self, revision: int) -> Iterator[Person]:
        return self._all("revision > ? ORDER BY revision", revision)

    def expired_before(self, moment: float) -> list[Person]:
        return list(self._all("purge_from < ?", moment))

    def count(self) -> int:
        return self.database.execute("SELECT count(*) FROM people").fetchone()[0]

    def revision(self) -> int:
        return self.database.execute("SELECT revision FROM store").fetchone()[0]

    def add(self, details: Details, enrollment: bytes | None = None) -> Person:
        enrollment = enrollment or new_id()
        tag = self.key.tag("subject", details.subject)
        added = self.database.execute(
            "INSERT INTO people (enrollment, tag, sealed, purge_from, revision)"
            " VALUES (?, ?, ?, ?, ?)",
            [enrollment, tag, *self._changed(enrollment, details)],
        )
        assert added.lastrowid
        return Person(added.lastrowid, enrollment, details, None)

    def update(self, person: Person, details: Details) -> Person:
        self.database.execute(
            "UPDATE people SET sealed = ?, purge_from = ?, revision = ? WHERE number = ?",
            [*self._changed(person.enrollment, details), person.number],
        )
        return person._replace(details=details)

    def mark_used(self, person: Person, moment: float) -> None:
        self.database.execute(
            "UPDATE people SET last_used = max(ifnull(last_used, 0), ?) WHERE number = ?",
            [moment, person.number],
        )

    def irises(self, person: Person) -> list[Iris]:
        rows = self.database.execute(
            "SELECT id, eye, sealed FROM irises WHERE person = ? ORDER BY number", [person.number]
        )
        irises = []
        for id, eye, sealed in rows:
            data = self.key.unseal(sealed, place_of(person.enrollment, id, eye))
            irises.append(Iris(id, eye, Template.from_bytes(data)))
        return irises

    def eyes(self, person: Person) -> list[tuple[Eye, str]]:
        """The side and the code ID of each template, without opening any."""
        query = "SELECT eye, code_id FROM irises WHERE person = ?"
        return self.database.execute(query, [person.number]).fetchall()

    def oldest_format(self, code_id: str) -> CodeFormat | None:
        """Of the templates under this code ID."""
        query = "SELECT person, id FROM irises WHERE code_id = ? ORDER BY number LIMIT 1"
        for number, id in self.database.execute(query, [code_id]).fetchall():
            if person := self.by_number(number):
                return next(iris.template.format for iris in self.irises(person) if iris.id == id)
        return None

    def add_irises(self, person: Person, irises: Iterable[Iris]) -> None:
        for id, eye, template in irises:
            sealed = self.key.seal(template.to_bytes(), place_of(person.enrollment, id, eye))
            self.database.execute(
                "INSERT INTO irises (id, person, eye, code_id, sealed) VALUES (?, ?, ?, ?, ?)",
                [id, person.number, eye, template.format.id, sealed],
            )
            self._touch(person)

    def erase(self, person: Person) -> int:
        """Returns how many templates went."""
        count = len(self.eyes(person))
        self.add_tombstone(Tombstone(person.enrollment, person.enrollment))
        return count

    def add_tombstone(self, tombstone: Tombstone) -> bool:
        """Record it, and remove what it names. Returns whether a subject went."""
        if self.has_tombstone(tombstone.id):
            return False
        query = "SELECT number, tag FROM people WHERE enrollment = ?"
        row = self.database.execute(query, [tombstone.enrollment]).fetchone()
        number, tag = row or (None, None)
        self.database.execute(
            "INSERT INTO tombstones VALUES (?, ?, ?, ?)",
            [*tombstone, number, self._next_revision()],
        )
        if number is not None:
            self.has_erased = True
        if tombstone.id != tombstone.enrollment:
            self.database.execute(
                "DELETE FROM irises WHERE person = ? AND id = ?", [number, tombstone.id]
            )
            return False
        self.database.execute("DELETE FROM lockouts WHERE tag = ?", [tag])
        return self.database.execute("DELETE FROM people WHERE number = ?", [number]).rowcount > 0

    def has_tombstone(self, id: bytes) -> bool:
        return bool(self.database.execute("SELECT 1 FROM tombstones WHERE id = ?", [id]).fetchone())

    def tombstones(self) -> Iterator[Tombstone]:
        return map(Tombstone._make, self.database.execute("SELECT id, enrollment FROM tombstones"))

    def superseded(self) -> list[Tombstone]:
        """For each template of a retiring code whose eye also has one of the current code."""
        rows = self.database.execute(
            "SELECT old.id, enrollment FROM irises old JOIN people ON people.number = person"
            " JOIN bundles USING (code_id) WHERE retiring AND EXISTS (SELECT 1 FROM irises new"
            " JOIN store USING (code_id) WHERE new.person = old.person AND new.eye = old.eye)"
        )
        return list(map(Tombstone._make, rows))

    def _changed(self, enrollment: bytes, details: Details) -> tuple[bytes, float | None, int]:
        # The grace period never starts in the past, so a mistyped year can still be put right.
        expiry = details.expires_at
        purge_from = None if expiry is None else max(expiry, self.clock.latest)
        sealed = self.key.seal(details.model_dump_json().encode(), enrollment)
        return sealed, purge_from, self._next_revision()

    def _touch(self, person: Person) -> None:
        self.database.execute(
            "UPDATE people SET revision = ? WHERE number = ?",
            [self._next_revision(), person.number],
        )

    def _next_revision(self) -> int:
        self.database.execute("UPDATE store SET revision = revision + 1")
        return self.revision()

    def _one(self, condition: str, value: Any) -> Person | None:
        found = list(self._all(condition, value))  # to the end, so that no statement stays open
        return found[0] if found else None

    def _all(self, condition: str, value: Any) -> Iterator[Person]:
        rows = self.database.execute(f"{PERSON} WHERE {condition}", [value])
        for number, enrollment, sealed, used in rows:
            details = Details.model_validate_json(self.key.unseal(sealed, enrollment))
            yield Person(number, enrollment, details, used)


def place_of(enrollment: bytes, id: bytes, eye: str) -> bytes:
    """What a template's encryption is bound to, so that a row moved to someone else fails."""
    return enrollment + id + eye.encode()

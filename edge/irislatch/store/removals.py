"""What was removed for good, so that no backup or other kiosk brings it back.

A tombstone names one enrollment or one template. An erasure names an ID, and so also reaches
enrollments that other kiosks made of it.
"""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from irislatch.store.conflicts import Conflicts
from irislatch.store.details import id_digest
from irislatch.store.irises import Irises
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.lockouts import Lockouts
from irislatch.store.people import People
from irislatch.store.revisions import next_revision
from irislatch.store.tables import table


class Tombstone(NamedTuple):
    id: bytes  # of an enrollment, or of one of its templates
    enrollment: bytes

    @classmethod
    def of_enrollment(cls, enrollment: bytes) -> "Tombstone":
        return cls(enrollment, enrollment)


class Erasure(NamedTuple):
    id: str
    digest: str  # of the subject's ID

    @classmethod
    def of(cls, subject: str) -> "Erasure":
        return cls(secrets.token_hex(8), id_digest(subject))


@dataclass
class Removals:
    database: sqlite3.Connection
    key: Key
    people: People
    irises: Irises
    lockouts: Lockouts
    conflicts: Conflicts

    def add_tombstone(self, tombstone: Tombstone) -> int | None:
        """Remove what it names. Returns how many templates went, or None if it was not here."""
        if not self._is_new("tombstones VALUES (?, ?)", tombstone):
            return None
        self.conflicts.clear(tombstone.enrollment)
        if tombstone.id == tombstone.enrollment:
            return self.remove(tombstone.enrollment)
        if row := self._row(tombstone.enrollment):
            return self.irises.remove(row[0], tombstone.id) or None
        return None

    def has_tombstone(self, id: bytes) -> bool:
        return bool(self.database.execute("SELECT 1 FROM tombstones WHERE id = ?", [id]).fetchone())

    def tombstones(self) -> Iterator[Tombstone]:
        return (Tombstone(**row) for row in table(self.database, "tombstones").rows)

    def add_erasure(self, erasure: Erasure) -> bytes | None:
        """Returns the enrollment here that it ends, which still needs its tombstone."""
        sealed = self.key.seal(erasure.digest.encode(), erasure.id.encode())
        row = [erasure.id, self.people.tag(erasure.digest), sealed]
        if not self._is_new("erasures VALUES (?, ?, ?)", row):
            return None
        self.conflicts.clear_against(erasure.digest)
        enrollment = self.people.enrollment_with(erasure.digest)
        person = self.people.by_enrollment(enrollment) if enrollment else None
        return None if person and erasure.id in person.details.after_erasures else enrollment

    def erasures_of(self, digest: str) -> frozenset[str]:
        query = "SELECT id FROM erasures WHERE tag = ?"
        return frozenset(id for (id,) in self.database.execute(query, [self.people.tag(digest)]))

    def is_removed(self, enrollment: bytes, digest: str, after_erasures: frozenset[str]) -> bool:
        return not self.erasures_of(digest) <= after_erasures or self.has_tombstone(enrollment)

    def erasures(self) -> Iterator[Erasure]:
        for row in table(self.database, "erasures").rows:
            with suppress(BrokenSeal):  # here, its tag still holds
                yield Erasure(
                    row["id"], self.key.unseal(row["sealed"], row["id"].encode()).decode()
                )

    def remove(self, enrollment: bytes) -> int | None:
        """From this store alone. Returns how many templates went, or None if it was not here."""
        if not (row := self._row(enrollment)):
            return None
        number, slot = row
        if person := self.people.by_number(number):
            self.lockouts.clear(person.details.subject)
        templates = self.irises.remove(number)
        self.people.slots.erase(slot, enrollment)
        self.database.execute("DELETE FROM people WHERE number = ?", [number])
        return templates

    def _is_new(self, into: str, row: Sequence[object]) -> bool:
        """Inserts the row if so."""
        if not self.database.execute(f"INSERT OR IGNORE INTO {into}", row).rowcount:
            return False
        next_revision(self.database)
        return True

    def _row(self, enrollment: bytes) -> tuple[int, int] | None:
        query = "SELECT number, slot FROM people WHERE enrollment = ?"
        return self.database.execute(query, [enrollment]).fetchone()

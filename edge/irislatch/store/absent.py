"""The expiries of enrollments that this store does not hold: purged, or left out by a conflict.

With them, neither an older copy nor a second enrollment of the ID brings a leaver back, and a
renewal made elsewhere still can.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from irislatch.store.conflicts import Conflicts
from irislatch.store.details import Changes, Details, id_digest, restricted
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.people import People
from irislatch.store.removals import Removals
from irislatch.store.revisions import next_revision
from irislatch.store.tables import table


class Absence(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    enrollment: bytes
    digest: str  # of the subject's ID
    expiries: Changes[float | None]
    purged_under: frozenset[str] = frozenset()  # the expiries whose grace some kiosk saw end
    after_erasures: frozenset[str] = frozenset()

    @classmethod
    def of(cls, enrollment: bytes, details: Details, *purged_under: str) -> "Absence":
        return cls(
            enrollment=enrollment,
            digest=id_digest(details.subject),
            expiries=details.expiries,
            purged_under=frozenset(purged_under),
            after_erasures=details.after_erasures,
        )

    @property
    def is_purged(self) -> bool:
        """And not renewed since."""
        return bool(self.purged_under) and self.purged_under.issuperset(self.expiries.standing)

    def merged(self, other: "Absence | None") -> "Absence":
        if other is None:
            return self
        both = {
            "expiries": self.expiries.merged(other.expiries),
            "purged_under": self.purged_under | other.purged_under,
        }
        return self.model_copy(update=both)


@dataclass
class Absences:
    database: sqlite3.Connection
    key: Key
    people: People
    removals: Removals
    conflicts: Conflicts

    def get(self, enrollment: bytes) -> Absence | None:
        return next(iter(self._where("enrollment = ?", enrollment)), None)

    def of(self, subject: str) -> list[Absence]:
        known = self._where("tag = ?", self.people.tag(id_digest(subject)))
        return [each for each in known if not self.is_removed(each)]

    def is_removed(self, absence: Absence) -> bool:
        """Erased or dropped, so that its expiries no longer count."""
        return self.removals.is_removed(absence.enrollment, absence.digest, absence.after_erasures)

    def restrict(self, enrollment: bytes, details: Details) -> Details:
        """The ID's other enrollments may be the same person, so their expiries hold too."""
        expiries = details.expiries
        for other in self.of(details.subject):
            if other.enrollment != enrollment:
                expiries = restricted(expiries, by=other.expiries)
        return details.with_fields(expiries=expiries)

    def changed_after(self, revision: int) -> Iterator[Absence]:
        rows = table(self.database, "absent").rows_where("revision > ?", [revision])
        return self._opened((row["enrollment"], row["sealed"]) for row in rows)

    def keep(self, absence: Absence) -> None:
        """Together with what is known of it already."""
        known = self.get(absence.enrollment)
        absence = absence.merged(known)
        if absence != known:
            sealed = self.key.seal(absence.model_dump_json().encode(), place_of(absence.enrollment))
            tag = self.people.tag(absence.digest)
            row = [absence.enrollment, tag, sealed, next_revision(self.database)]
            self.database.execute("REPLACE INTO absent VALUES (?, ?, ?, ?)", row)
            if absence.is_purged:
                self.conflicts.clear(absence.enrollment)

    def forget_all_of(self, subject: str) -> None:
        tag = self.people.tag(id_digest(subject))
        self.database.execute("DELETE FROM absent WHERE tag = ?", [tag])

    def forget(self, enrollment: bytes) -> None:
        self.database.execute("DELETE FROM absent WHERE enrollment = ?", [enrollment])

    def _where(self, condition: str, value: bytes) -> list[Absence]:
        query = f"SELECT enrollment, sealed FROM absent WHERE {condition}"
        return list(self._opened(self.database.execute(query, [value])))

    def _opened(self, rows: Any) -> Iterator[Absence]:
        for enrollment, sealed in rows:
            with suppress(BrokenSeal):
                yield Absence.model_validate_json(self.key.unseal(sealed, place_of(enrollment)))


def place_of(enrollment: bytes) -> bytes:
    return b"absent " + enrollment

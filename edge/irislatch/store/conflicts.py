"""The conflicts that a merge met, so that only a side of one can be dropped.

Whatever may have settled a conflict clears it. If it still stands, the next merge notes it again.
"""

import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

from irislatch.core.errors import Eye
from irislatch.store.details import id_digest
from irislatch.store.people import People


class Side(NamedTuple):
    """What this store would give up."""

    enrollment: bytes
    eye: Eye | None = None  # None for the whole enrollment


@dataclass
class Conflicts:
    database: sqlite3.Connection
    people: People

    def note(self, ours: Side, their_enrollment: bytes, their_subject: str) -> None:
        row = [*ours, their_enrollment, self.people.tag(id_digest(their_subject))]
        self.database.execute("REPLACE INTO conflicts VALUES (?, ?, ?, ?)", row)

    def sides_of(self, enrollment: bytes) -> list[Side]:
        query = "SELECT ours, eye FROM conflicts WHERE ours = ?"
        return list(map(Side._make, self.database.execute(query, [enrollment])))

    def clear(self, enrollment: bytes) -> None:
        """On whichever side it is."""
        self.database.execute(
            "DELETE FROM conflicts WHERE ours = :it OR theirs = :it", {"it": enrollment}
        )

    def clear_against(self, digest: str) -> None:
        """Those whose other side has the ID of this digest."""
        query = "DELETE FROM conflicts WHERE their_tag = ?"
        self.database.execute(query, [self.people.tag(digest)])

"""The audit log. It holds no biometrics, not even distances, and names people only by number."""

import csv
import io
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

from irislatch.store.clock import EARLIEST, LONGEST_STEP, Clock, as_text
from irislatch.store.people import People, Person
from irislatch.store.tables import table


@dataclass(frozen=True)
class AuditEntry:
    number: int
    time: str
    actor: str
    event: str
    subject: str | None  # None once they are erased
    outcome: str
    detail: str


@dataclass
class Audit:
    database: sqlite3.Connection
    people: People
    clock: Clock
    actor: str

    def record(
        self, event: str, person: Person | None = None, outcome: str = "done", detail: str = ""
    ) -> None:
        """`detail` must never hold a subject ID, which erasure would not find there."""
        times = self.clock.system, self.clock.trusted
        self.database.execute(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [*times, self.actor, event, person and person.number, outcome, detail],
        )

    def entries(
        self, *, about: Person | None = None, before: int | None = None, limit: int | None = None
    ) -> Iterator[AuditEntry]:
        """Newest first."""
        conditions = {"number < ?": before, "person = ?": about.number if about else None}
        given = {condition: value for condition, value in conditions.items() if value}
        rows = table(self.database, "audit").rows_where(
            " AND ".join(given) or None, list(given.values()), "number DESC", limit=limit or None
        )
        for row in rows:
            person = about or self.people.by_number(row["person"])
            yield AuditEntry(
                number=row["number"],
                time=as_text(row["time"]),
                actor=row["actor"],
                event=row["event"],
                subject=person.details.subject if person else None,
                outcome=row["outcome"],
                detail=row["detail"],
            )

    def last_number(self) -> int:
        return self.database.execute("SELECT ifnull(max(number), 0) FROM audit").fetchone()[0]

    def count(self, event: str, after: int) -> int:
        return table(self.database, "audit").count_where("event = ? AND number > ?", [event, after])

    def forget_before(self, moment: float, most: int) -> int:
        """Returns how many went."""
        oldest = "SELECT number FROM audit WHERE trusted_time < ? LIMIT ?"
        deleted = self.database.execute(
            f"DELETE FROM audit WHERE number IN ({oldest})", [moment, most]
        )
        return deleted.rowcount

    def follow_clock(self) -> None:
        """Before the clock's reading is trusted: date the entries by their own readings too.

        Those that were written while it was behind keep the age that they have.
        """
        self.database.execute(
            "UPDATE audit SET trusted_time = min(:now, CASE"
            " WHEN time < max(:unset, trusted_time - :step) THEN trusted_time + :now - :trusted"
            " ELSE max(time, trusted_time) END)",
            {
                "now": self.clock.system,
                "trusted": self.clock.trusted,
                "unset": EARLIEST,
                "step": LONGEST_STEP,
            },
        )


def as_csv(entries: Iterable[AuditEntry]) -> str:
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_ALL)
    table.writerow(field.name for field in fields(AuditEntry))
    table.writerows(map(_inert, vars(entry).values()) for entry in entries)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r", "'")):
        return f"'{cell}"
    return cell

"""The audit log. It holds no biometrics, not even distances, and names people only by number."""

import csv
import io
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

from irislatch.store.clock import Clock, as_text
from irislatch.store.people import People, Person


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
        rows = self.database.execute(
            "SELECT number, time, actor, event, person, outcome, detail FROM audit WHERE number < ?"
            f" {'AND person = ?' if about else ''} ORDER BY number DESC LIMIT ?",
            [before or 2**63 - 1, *([about.number] if about else []), limit or -1],
        )
        for number, time, actor, event, whose, *rest in rows:
            person = about or self.people.by_number(whose)
            subject = person.details.subject if person else None
            yield AuditEntry(number, as_text(time), actor, event, subject, *rest)

    def forget_before(self, moment: float) -> None:
        self.database.execute(  # written while the clock was unset; their age starts now
            "UPDATE audit SET trusted_time = ? WHERE trusted_time IS NULL", [self.clock.trusted]
        )
        self.database.execute("DELETE FROM audit WHERE trusted_time < ?", [moment])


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

"""People's templates."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from irislatch.core.errors import Eye
from irislatch.core.template import CodeFormat, Template
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.people import DamagedRecord, People, Person
from irislatch.store.revisions import next_revision
from irislatch.store.slots import Slots
from irislatch.store.tables import table

# The numbers of a template and its person, the sealed template, and what makes its place.
SEALED_IRISES = (
    "SELECT irises.number, person, sealed, enrollment, id, eye FROM irises"
    " CROSS JOIN people ON people.number = person LEFT JOIN slots ON slots.number = irises.slot"
)


class Iris(NamedTuple):
    id: bytes
    eye: Eye
    template: Template


class IrisLabel(NamedTuple):
    """What is known of a template without opening it."""

    id: bytes
    eye: Eye
    code_id: str


@dataclass
class Irises:
    database: sqlite3.Connection
    key: Key
    slots: Slots
    people: People

    def of(self, person: Person) -> list[Iris]:
        """Raises if any is damaged."""
        irises = self.intact(person)
        if len(irises) < len(self.labels(person)):
            raise DamagedRecord(person.details.subject)
        return irises

    def require_any_intact(self, person: Person) -> None:
        if self.labels(person) and not self.intact(person):
            raise DamagedRecord(person.details.subject)

    def intact(self, person: Person) -> list[Iris]:
        query = f"{SEALED_IRISES} WHERE person = ? ORDER BY irises.number"
        irises = []
        for _, _, sealed, enrollment, id, eye in self.database.execute(query, [person.number]):
            with suppress(BrokenSeal):
                data = self.key.unseal(sealed, place_of(enrollment, id, eye))
                irises.append(Iris(id, eye, Template.from_bytes(data)))
        return irises

    def labels(self, person: Person) -> list[IrisLabel]:
        query = "SELECT id, eye, code_id FROM irises WHERE person = ?"
        return list(map(IrisLabel._make, self.database.execute(query, [person.number])))

    def has(self, person: Person, eye: Eye, code_id: str | None) -> bool:
        return any((each.eye, each.code_id) == (eye, code_id) for each in self.labels(person))

    def oldest_format(self, code_id: str) -> CodeFormat | None:
        """Of the templates under this code ID."""
        rows = table(self.database, "irises").rows_where("code_id = ?", [code_id], "number")
        for person in filter(None, (self.people.by_number(row["person"]) for row in rows)):
            for iris in self.intact(person):
                if iris.template.format.id == code_id:
                    return iris.template.format
        return None

    def add(self, person: Person, irises: Iterable[Iris]) -> None:
        for id, eye, template in irises:
            sealed = self.key.seal(template.to_bytes(), place_of(person.enrollment, id, eye))
            number = next_revision(self.database)
            self.database.execute(
                "INSERT INTO irises VALUES (?, ?, ?, ?, ?, ?)",
                [number, id, person.number, eye, template.format.id, self.slots.add(id, sealed)],
            )
            self.database.execute(
                "UPDATE people SET revision = ? WHERE number = ?", [number, person.number]
            )

    def remove(self, person_number: int, id: bytes | None = None) -> int:
        """One template of a person, or with no ID all. Returns how many went."""
        chosen = "FROM irises WHERE person = :person AND id = ifnull(:id, id)"
        values = {"person": person_number, "id": id}
        rows = self.database.execute(f"SELECT slot, id {chosen}", values).fetchall()
        for slot, owner in rows:
            self.slots.erase(slot, owner)
        if rows:
            self.database.execute(f"DELETE {chosen}", values)
            self.note_change(person_number)
        return len(rows)

    def note_change(self, person_number: int) -> None:
        """So that the search indexes of all programs read this person's templates again."""
        row = [next_revision(self.database), person_number]
        self.database.execute("INSERT INTO lost_irises VALUES (?, ?)", row)

    def superseded(self) -> list[tuple[bytes, bytes]]:
        """The ID and enrollment of each of a retiring code whose eye has one of the current."""
        return self.database.execute(
            "SELECT old.id, enrollment FROM irises old JOIN people ON people.number = person"
            " JOIN bundles USING (code_id) WHERE retiring AND EXISTS (SELECT 1 FROM irises new"
            " JOIN store USING (code_id) WHERE new.person = old.person AND new.eye = old.eye)"
        ).fetchall()


def place_of(enrollment: bytes, id: bytes, eye: str) -> bytes:
    """What a template's encryption is bound to, so that a row moved to someone else fails."""
    return enrollment + id + eye.encode()

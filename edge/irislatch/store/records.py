"""All that one transaction can read and write."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from irislatch.core.errors import IrisError
from irislatch.core.subject import Subject
from irislatch.store.absent import Absences
from irislatch.store.api_keys import ApiKeys
from irislatch.store.audit import Audit
from irislatch.store.bundles import Bundles
from irislatch.store.clock import Clock, as_text
from irislatch.store.conflicts import Conflicts
from irislatch.store.irises import Irises
from irislatch.store.key import Key
from irislatch.store.lockouts import Lockouts
from irislatch.store.marks import Marks
from irislatch.store.people import People, Person
from irislatch.store.removals import Removals
from irislatch.store.slots import Slots


class Records:
    def __init__(self, database: sqlite3.Connection, key: Key, path: Path, actor: str = "") -> None:
        self.database = database
        self.key = key
        self.path = path
        self.clock = Clock.read(database)
        self.slots = Slots(database)
        self.people = People(database, key, self.clock, self.slots, path.name)
        self.irises = Irises(database, key, self.slots, self.people)
        self.lockouts = Lockouts(database, key, self.clock)
        self.conflicts = Conflicts(database, self.people)
        self.removals = Removals(
            database, key, self.people, self.irises, self.lockouts, self.conflicts
        )
        self.absences = Absences(database, key, self.people, self.removals, self.conflicts)
        self.marks = Marks(database)
        self.bundles = Bundles(database, key)
        self.audit = Audit(database, self.people, self.clock, actor)
        self.api_keys = ApiKeys(database, key, self.audit)

    def describe(self, person: Person) -> Subject:
        details = person.details
        labels = self.irises.labels(person)
        return Subject(
            subject=details.subject,
            eyes=tuple(sorted({each.eye for each in labels})),
            templates=len(labels),
            enrolled_at=as_text(details.enrolled_at),
            last_used_at=None if person.last_used is None else as_text(person.last_used),
            expires_at=None if details.expires_at is None else as_text(details.expires_at),
            expired=self.clock.has_passed(details.expires_at),
            consent=details.consent or "unknown",
            locked_for=self.lockouts.wait(details.subject),
        )

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of the transaction that one of our own errors undoes alone."""
        self.database.execute("SAVEPOINT part")
        try:
            yield
        except IrisError:
            self.database.execute("ROLLBACK TO part")
            self.database.execute("RELEASE part")
            raise
        self.database.execute("RELEASE part")

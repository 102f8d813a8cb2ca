"""All that one transaction can read and write."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from irislatch.core.errors import IrisError
from irislatch.core.subject import Subject
from irislatch.store.api_keys import ApiKeys
from irislatch.store.audit import Audit
from irislatch.store.bundles import Bundles
from irislatch.store.clock import DAY, Clock, as_text
from irislatch.store.key import Key
from irislatch.store.lockouts import Lockouts
from irislatch.store.people import People, Person

MAX_DAYS = 3660


class Retention(NamedTuple):
    audit_days: int
    grace_days: int  # from a subject's expiry to their purging


class Records:
    def __init__(self, database: sqlite3.Connection, key: Key, path: Path, actor: str = "") -> None:
        self.database = database
        self.key = key
        self.path = path
        self.clock = Clock.read(database)
        self.people = People(database, key, self.clock, path.name)
        self.bundles = Bundles(database, key)
        self.audit = Audit(database, self.people, self.clock, actor)
        self.api_keys = ApiKeys(database, key, self.audit)
        self.lockouts = Lockouts(database, key, self.clock)

    def describe(self, person: Person) -> Subject:
        details, eyes = person.details, self.people.eyes(person)
        return Subject(
            subject=details.subject,
            eyes=tuple(sorted({eye for eye, _ in eyes})),
            templates=len(eyes),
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

    def require_intact(self) -> None:
        if (found := self.database.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(f"it is damaged ({found})")

    def retention(self) -> Retention:
        query = "SELECT audit_days, grace_days FROM store"
        return Retention(*self.database.execute(query).fetchone())

    def set_retention(self, audit_days: int | None, grace_days: int | None) -> None:
        now = self.retention()
        new = Retention(
            now.audit_days if audit_days is None else audit_days,
            now.grace_days if grace_days is None else grace_days,
        )
        if not (1 <= new.audit_days <= MAX_DAYS and 0 <= new.grace_days <= MAX_DAYS):
            raise IrisError(
                f"The audit log is kept 1 to {MAX_DAYS} days, and grace lasts 0 to {MAX_DAYS}"
            )
        self.database.execute("UPDATE store SET audit_days = ?, grace_days = ?", new)
        self.audit.record(
            "retention", detail=f"audit {new.audit_days}, grace {new.grace_days} days"
        )

    def trust_clock(self, now: float) -> None:
        self.clock = Clock(now, now, now, "right")
        self.database.execute(
            "UPDATE audit SET trusted_time = ? WHERE trusted_time > ?", [now, now]
        )

    def purge_expired(self) -> int:
        """Forget what is too old, unless the clock is in doubt. Returns how many were purged."""
        self.clock.save(self.database)
        self.lockouts.follow_clock_back()
        if self.clock.state != "right":
            return 0
        now, (audit_days, grace_days) = self.clock.latest, self.retention()
        self.audit.forget_before(now - audit_days * DAY)
        self.lockouts.forget_before(now - audit_days * DAY)
        expired = self.people.expired_before(now - grace_days * DAY)
        for person in expired:
            self.people.erase(person)
            self.audit.record("purge", detail=person.enrollment.hex())
        return len(expired)

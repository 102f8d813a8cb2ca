"""Forget what is too old, by the time that the store has seen pass."""

from itertools import islice
from typing import NamedTuple

from irislatch.core.errors import IrisError
from irislatch.store.absent import Absence
from irislatch.store.clock import DAY
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.store.tables import update_store_row

MAX_DAYS = 3660
# In one write, which may be a decision that somebody is waiting for.
MOST_PEOPLE = 20
MOST_ENTRIES = 500


class Retention(NamedTuple):
    audit_days: int
    grace_days: int  # from a subject's expiry to their purging

    @classmethod
    def of(cls, records: Records) -> "Retention":
        return cls(*records.database.execute("SELECT audit_days, grace_days FROM store").fetchone())

    def save(self, records: Records) -> None:
        if not (1 <= self.audit_days <= MAX_DAYS and 0 <= self.grace_days <= MAX_DAYS):
            raise IrisError(
                f"The audit log is kept 1 to {MAX_DAYS} days, and grace lasts 0 to {MAX_DAYS}"
            )
        update_store_row(records.database, **self._asdict())
        detail = f"audit {self.audit_days}, grace {self.grace_days} days"
        records.audit.record("retention", detail=detail)


class Purged(NamedTuple):
    people: int
    entries: int

    @property
    def is_all(self) -> bool:
        return self.people < MOST_PEOPLE and self.entries < MOST_ENTRIES


def follow_clock(records: Records) -> None:
    """At the start of every write."""
    if records.clock.is_newly_set:
        trust_clock(records)
    elif records.clock.has_jumped_back:
        records.people.limit_grace_start_to_now()


def trust_clock(records: Records) -> None:
    records.audit.follow_clock()
    records.clock.trusted = records.clock.system
    records.people.limit_grace_start_to_now()


def purge_expired(records: Records) -> Purged:
    """Some of what is due. A clock that is behind may be the one that is right, so then nothing."""
    if records.clock.state == "behind":
        return Purged(0, 0)
    now = records.clock.earliest
    audit_days, grace_days = Retention.of(records)
    entries = records.audit.forget_before(now - audit_days * DAY, MOST_ENTRIES)
    records.lockouts.forget_older_than(audit_days * DAY)
    due = list(islice(records.people.expired_before(now - grace_days * DAY), MOST_PEOPLE))
    for person in due:
        ended = person.details.expiries.standing
        purge(records, person, Absence.of(person.enrollment, person.details, *ended))
    return Purged(len(due), entries)


def purge(records: Records, person: Person, absence: Absence, detail: str = "") -> None:
    """It is no erasure: a renewal that another kiosk holds brings them back."""
    records.removals.remove(person.enrollment)
    records.absences.keep(absence)
    records.audit.record("purge", detail=f"{person.enrollment.hex()} {detail}".strip())

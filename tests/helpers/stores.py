"""Reach past the verifier, into a store's records and files."""

import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime, timezone

from rich.progress import Progress

from irislatch.inference.bundle import Bundle
from irislatch.store.clock import DAY
from irislatch.store.details import Details
from irislatch.store.file import Store
from irislatch.store.irises import Iris
from irislatch.store.schema import new_id

QUIET = Progress(disable=True)


def plant(store, subject, templates, **details):
    """Write past the enrollment checks."""
    with closing(Store(store)) as opened, opened.writing("test") as records:
        if not records.bundles.current():
            records.bundles.keep(Bundle.load())
        details = Details(subject=subject, enrolled_at=time.time(), **details)
        person = records.people.find(subject) or records.people.add(details)
        records.irises.add(person, [Iris(new_id(), "left", each) for each in templates])


def sql(store, statement, *values):
    with closing(sqlite3.connect(store)) as database, database:
        return database.execute(statement, values).fetchall()


def names(verifier):
    return [each.subject for each in verifier.subjects()]


def in_days(clock, days):
    return datetime.fromtimestamp(clock.now + days * DAY, timezone.utc)


def pass_days(clock, days, *running):
    """While these verifiers are in use, and so see them pass."""
    for _ in range(days):
        clock.now += DAY
        for verifier in running:
            verifier.admin.purge_what_is_due()


def read_elsewhere(store):
    """Closing a file in this process would drop the locks that SQLite holds on it."""
    return subprocess.check_output(["cat", *store.parent.glob(f"{store.name}*")])


def flip_a_bit(store, table, subject_number=0):
    """Of the first template, or with "people" the ID and terms, of the nth person enrolled."""
    person = f"SELECT number FROM people ORDER BY number LIMIT 1 OFFSET {subject_number}"
    column = "number" if table == "people" else "person"
    slot = f"SELECT min(slot) FROM {table} WHERE {column} = ({person})"
    ((sealed,),) = sql(store, f"SELECT sealed FROM slots WHERE number = ({slot})")
    flipped = sealed[:40] + bytes([sealed[40] ^ 1]) + sealed[41:]
    sql(store, f"UPDATE slots SET sealed = ? WHERE number = ({slot})", flipped)

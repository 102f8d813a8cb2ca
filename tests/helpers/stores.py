"""Reach past the verifier, into a store's records and files."""

import sqlite3
import time
from contextlib import closing

from rich.progress import Progress

from irislatch.inference.bundle import Bundle
from irislatch.store.file import Store
from irislatch.store.people import Details, Iris
from irislatch.store.schema import new_id

QUIET = Progress(disable=True)


def plant(store, subject, templates, **details):
    """Write past the enrollment checks."""
    with closing(Store(store)) as opened, opened.writing("test") as records:
        if not records.bundles.current():
            records.bundles.keep(Bundle.load())
        details = Details(subject=subject, enrolled_at=time.time(), **details)
        person = records.people.find(subject) or records.people.add(details)
        records.people.add_irises(person, [Iris(new_id(), "left", each) for each in templates])


def sql(store, statement, *values):
    with closing(sqlite3.connect(store)) as database, database:
        return database.execute(statement, values).fetchall()


def names(verifier):
    return [each.subject for each in verifier.subjects()]

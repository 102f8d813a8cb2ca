"""Bring a store of an earlier format up to date, inside the caller's transaction."""

from datetime import datetime

from irislatch.core.template import Template
from irislatch.inference.bundle import Bundle
from irislatch.store.people import Details, Iris
from irislatch.store.records import Records
from irislatch.store.schema import new_id


def from_version_1(records: Records) -> None:
    """Version 1 was not encrypted. Dropping its tables overwrites their pages."""
    database, people = records.database, records.people
    if files := dict(database.execute("SELECT name, content FROM bundle_files")):
        records.bundles.keep(Bundle.read(files.__getitem__, "the store"))
    rows = database.execute("SELECT subject, eye, enrolled_at, template FROM templates ORDER BY id")
    for subject, eye, enrolled_at, data in rows:
        moment = datetime.fromisoformat(enrolled_at).timestamp()
        details = Details(subject=subject, enrolled_at=moment)
        person = people.find(subject) or people.add(details)
        people.add_irises(person, [Iris(new_id(), eye, Template.from_bytes(data))])
    for table in ("templates", "bundle_files", "state"):
        database.execute(f"DROP TABLE {table}")

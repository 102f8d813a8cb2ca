"""Find what is damaged, and whose it is."""

import random
import sqlite3
from collections.abc import Iterator

from irislatch.store.irises import SEALED_IRISES, place_of
from irislatch.store.key import BrokenSeal
from irislatch.store.records import Records
from irislatch.store.revisions import current_revision

SAMPLE = 50_000  # revisions, of which a person and each template take one


def require_whole_file(database: sqlite3.Connection) -> None:
    if (found := database.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(f"it is damaged ({found})")


def find_damage(records: Records) -> list[str]:
    """What each damaged thing is, in words."""
    return list(dict.fromkeys(_damage(records, 0, current_revision(records.database))))


def seems_damaged(records: Records) -> bool:
    """A small store is read whole, and a large one in another stretch each time."""
    start = random.randint(0, max(current_revision(records.database) - SAMPLE, 0))
    return any(_damage(records, start, start + SAMPLE))


def _damage(records: Records, first: int, last: int) -> Iterator[str]:
    database = records.database
    for code_id in filter(None, {*records.bundles.kept(), records.bundles.current()}):
        if not records.bundles.intact(code_id):
            yield f"the bundle of code {code_id}"
    people = database.execute(
        "SELECT number FROM people WHERE number BETWEEN ? AND ?", [first, last]
    )
    for (number,) in people:
        person = records.people.by_number(number)
        if person is None:
            yield _whose(records, number)
        elif not records.people.is_found_by_id(person):
            yield f"the record of {person.details.subject!r}"
    irises = database.execute(f"{SEALED_IRISES} WHERE irises.number BETWEEN ? AND ?", [first, last])
    for _, number, sealed, enrollment, id, eye in irises:
        if not _opens(records, sealed, place_of(enrollment, id, eye)):
            yield _whose(records, number)


def _opens(records: Records, sealed: bytes, place: bytes) -> bool:
    try:
        records.key.unseal(sealed, place)
    except BrokenSeal:
        return False
    return True


def _whose(records: Records, number: int) -> str:
    if person := records.people.by_number(number):
        return f"a template of {person.details.subject!r}"
    return f"the ID and terms of person number {number}"

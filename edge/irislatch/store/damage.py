"""Find what is damaged, and whose it is, and mend what needs no copy."""

import random
import sqlite3
from collections.abc import Iterator

from irislatch.store.irises import SEALED_IRISES, place_of
from irislatch.store.key import BrokenSeal
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.store.revisions import current_revision

SAMPLE = 50_000  # revisions, of which a person and each template take one


def require_whole_file(database: sqlite3.Connection) -> None:
    if (found := database.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(f"it is damaged ({found})")


def find_damage(records: Records, since: int = 0) -> list[str]:
    """What each damaged thing is, in words. People unchanged since that revision are skipped."""
    return list(dict.fromkeys(_damage(records, 0, current_revision(records.database), since)))


def seems_damaged(records: Records) -> bool:
    """A small store is read whole, and a large one in another stretch each time."""
    start = random.randint(0, max(current_revision(records.database) - SAMPLE, 0))
    return any(_damage(records, start, start + SAMPLE))


def mend_ids(records: Records, enrollment: bytes, digest: str) -> Person | None:
    """Put right the IDs of an enrollment and its templates. Returns the person, if any was wrong.

    A slot holds its owner's ID as well, and a record opens only under the right one.
    """
    database = records.database
    row = database.execute(
        "SELECT people.number, enrollment, sealed FROM people"
        " LEFT JOIN slots ON slots.number = slot WHERE tag = ?",
        [records.people.tag(digest)],
    ).fetchone()
    if row is None:
        return None
    number, stored, sealed = row
    is_mended = stored != enrollment and _opens(records, sealed, enrollment)
    if is_mended:
        database.execute("UPDATE people SET enrollment = ? WHERE number = ?", [enrollment, number])
    irises = database.execute(
        "SELECT irises.number, owner, eye, sealed FROM irises JOIN slots ON slots.number = slot"
        " WHERE person = ? AND id IS NOT owner",
        [number],
    )
    for iris_number, id, eye, sealed in irises.fetchall():
        if _opens(records, sealed, place_of(enrollment, id, eye)):
            database.execute("UPDATE irises SET id = ? WHERE number = ?", [id, iris_number])
            is_mended = True
    if not is_mended:
        return None
    missed = "SELECT id FROM irises JOIN tombstones USING (id) WHERE person = ?"
    for (id,) in database.execute(missed, [number]).fetchall():  # replaced while the ID was wrong
        records.irises.remove(number, id)
    records.irises.note_change(number)
    return records.people.by_number(number)


def _damage(records: Records, first: int, last: int, since: int = 0) -> Iterator[str]:
    database = records.database
    for code_id in filter(None, {*records.bundles.kept(), records.bundles.current()}):
        if not records.bundles.intact(code_id):
            yield f"the bundle of code {code_id}"
    chosen = "number BETWEEN ? AND ? AND people.revision > ?"
    limits = [first, last, since]
    people = database.execute(f"SELECT number FROM people WHERE {chosen}", limits)
    for (number,) in people:
        person = records.people.by_number(number)
        if person is None:
            yield _whose(records, number)
        elif not records.people.is_found_by_id(person):
            yield f"the record of {person.details.subject!r}"
    irises = database.execute(f"{SEALED_IRISES} WHERE irises.{chosen}", limits)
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

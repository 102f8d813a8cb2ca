"""A store's changes as a stream of parts, and as a file sealed under a site key."""

import os
import struct
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import IO, Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator

from irislatch.core.errors import Eye, IrisError
from irislatch.store.absent import Absence
from irislatch.store.details import Details
from irislatch.store.irises import Iris
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.marks import Origin
from irislatch.store.migration import from_any_format
from irislatch.store.people import Person
from irislatch.store.records import Records
from irislatch.store.removals import Erasure, Tombstone
from irislatch.store.revisions import current_revision

MAGIC = b"IRLX"
VERSION = 2
HEADER = struct.Struct("<4sH16s")
LENGTH = struct.Struct("<I")
PEOPLE_PER_PART = 100
REMOVALS_PER_PART = 2000
MAX_PART_BYTES = 256 * 2**20
MAX_LAST_PART_BYTES = 1000
Item = TypeVar("Item")


class _Model(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    pass


class Enrolled(_Model):
    enrollment: bytes
    details: Annotated[Details, BeforeValidator(from_any_format)]
    last_used: float | None
    irises: list[tuple[bytes, Eye, bytes]]


class Part(_Model):
    origin: Origin | None = None
    tombstones: list[Tombstone] = []
    erasures: list[Erasure] = []
    absences: list[Absence] = []
    bundle: dict[str, bytes] | None = None
    people: list[Enrolled] = []
    is_last: bool = False


def changes(records: Records, since: int) -> Iterator[Part]:
    """Every removal comes first, however old, so that no order of imports revives anyone."""
    revision = current_revision(records.database)
    if not 0 <= since <= revision:
        raise IrisError(f"This store is at revision {revision}, so there is no {since}")
    yield Part(origin=records.marks.origin(since))
    for erasures in _batched(records.removals.erasures(), REMOVALS_PER_PART):
        yield Part(erasures=erasures)
    for tombstones in _batched(records.removals.tombstones(), REMOVALS_PER_PART):
        yield Part(tombstones=tombstones)
    for absences in _batched(records.absences.changed_after(since), REMOVALS_PER_PART):
        yield Part(absences=absences)
    sent: set[str] = set()
    for people in _batched(records.people.changed_after(since), PEOPLE_PER_PART):
        irises = [records.irises.intact(person) for person in people]
        codes = {iris.template.format.id for own in irises for iris in own} - sent
        for code_id in sorted(codes, key=lambda code: code != records.bundles.current()):
            if bundle := records.bundles.intact(code_id):  # or the other store may have its own
                yield Part(bundle=bundle.files)
        sent |= codes
        yield Part(people=list(map(_enrolled, people, irises)))
    yield Part(is_last=True)


def _enrolled(person: Person, irises: list[Iris]) -> Enrolled:
    return Enrolled(
        enrollment=person.enrollment,
        details=person.details,
        last_used=person.last_used,
        irises=[(id, eye, template.to_bytes()) for id, eye, template in irises],
    )


def _batched(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    while batch := list(islice(items, size)):
        yield batch


def write_parts(file: IO[bytes], key: Key, parts: Iterable[Part]) -> None:
    """Each part is bound to this file and to its place, so none can be dropped or moved."""
    file.write(header := HEADER.pack(MAGIC, VERSION, os.urandom(16)))
    for number, part in enumerate(parts):
        sealed = key.seal(
            part.model_dump_json(exclude_defaults=True).encode(), header + LENGTH.pack(number)
        )
        file.write(LENGTH.pack(len(sealed)) + sealed)


def read_parts(file: IO[bytes], key: Key) -> Iterator[Part]:
    for plain in _unsealed(file, key):
        part = Part.model_validate_json(plain)
        yield part
        if part.is_last:
            return


def require_whole(file: IO[bytes], key: Key) -> None:
    """The seals show that it is, so only a part that may be the last is parsed."""
    for plain in _unsealed(file, key):
        if len(plain) <= MAX_LAST_PART_BYTES and Part.model_validate_json(plain).is_last:
            return


def _unsealed(file: IO[bytes], key: Key) -> Iterator[bytes]:
    def read(length: int) -> bytes:
        if length > MAX_PART_BYTES or len(data := file.read(length)) < length:
            raise IrisError("The export is truncated or damaged. Nothing was imported")
        return data

    header = file.read(HEADER.size)
    if len(header) < HEADER.size or not header.startswith(MAGIC):
        raise IrisError("This is not an irislatch export")
    if (version := HEADER.unpack(header)[1]) > VERSION:
        raise IrisError(f"The export's format {version} needs a newer irislatch")
    for number in count():
        (length,) = LENGTH.unpack(read(LENGTH.size))
        try:
            yield key.unseal(read(length), header + LENGTH.pack(number))
        except BrokenSeal:
            cause = "is damaged" if number else "was made with another site key"
            raise IrisError(f"The export {cause}. Nothing was imported") from None

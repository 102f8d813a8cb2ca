"""A store's changes as a stream of parts, and as a file sealed under a site key."""

import os
import struct
from collections.abc import Iterable, Iterator
from itertools import count, islice
from typing import IO

from pydantic import BaseModel

from irislatch.core.errors import Eye, IrisError
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.people import Details
from irislatch.store.records import Records

MAGIC, VERSION = b"IRLX", 1
HEADER, LENGTH = struct.Struct("<4sH16s"), struct.Struct("<I")
PEOPLE_PER_PART, TOMBSTONES_PER_PART = 100, 10_000
MAX_PART_BYTES = 256 * 2**20


class _Model(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    pass


class Origin(_Model):
    store: str
    since: int
    revision: int


class Position(_Model):
    store: str
    revision: int
    imported: dict[str, int]  # how far it has read each other store


class Enrolled(_Model):
    enrollment: bytes
    details: Details
    last_used: float | None
    irises: list[tuple[bytes, Eye, bytes]]


class Part(_Model):
    origin: Origin | None = None
    tombstones: list[tuple[bytes, bytes]] = []
    bundle: dict[str, bytes] | None = None
    people: list[Enrolled] = []
    is_last: bool = False


def position(records: Records) -> Position:
    store, revision = records.database.execute("SELECT id, revision FROM store").fetchone()
    imported = dict(records.database.execute("SELECT id, revision FROM peers"))
    return Position(store=store, revision=revision, imported=imported)


def set_peer_revision(records: Records, store: str, revision: int) -> None:
    records.database.execute("REPLACE INTO peers VALUES (?, ?)", [store, revision])


def changes(records: Records, since: int) -> Iterator[Part]:
    """Every tombstone comes first, however old, so that no order of imports revives anyone."""
    people, sent = records.people, set[str]()
    if not 0 <= since <= people.revision():
        raise IrisError(f"This store is at revision {people.revision()}, so there is no {since}")
    origin = Origin(store=position(records).store, since=since, revision=people.revision())
    yield Part(origin=origin)
    tombstones = people.tombstones()
    while graves := list(islice(tombstones, TOMBSTONES_PER_PART)):
        yield Part(tombstones=[*graves])
    changed = people.changed_after(since)
    while batch := [(person, people.irises(person)) for person in islice(changed, PEOPLE_PER_PART)]:
        codes = {iris.template.format.id for _, irises in batch for iris in irises} - sent
        for code_id in sorted(codes, key=lambda code: code != records.bundles.current()):
            yield Part(bundle=records.bundles.load(code_id).files)
        sent |= codes
        yield Part(
            people=[
                Enrolled(
                    enrollment=person.enrollment,
                    details=person.details,
                    last_used=person.last_used,
                    irises=[(id, eye, template.to_bytes()) for id, eye, template in irises],
                )
                for person, irises in batch
            ]
        )
    yield Part(is_last=True)


def write_parts(file: IO[bytes], key: Key, parts: Iterable[Part]) -> None:
    """Each part is bound to this file and to its place, so none can be dropped or moved."""
    file.write(header := HEADER.pack(MAGIC, VERSION, os.urandom(16)))
    for number, part in enumerate(parts):
        sealed = key.seal(part.model_dump_json().encode(), header + LENGTH.pack(number))
        file.write(LENGTH.pack(len(sealed)) + sealed)


def read_parts(file: IO[bytes], key: Key) -> Iterator[Part]:
    def read(length: int) -> bytes:
        if length > MAX_PART_BYTES or len(data := file.read(length)) < length:
            raise IrisError("The export is truncated or damaged. Nothing was imported")
        return data

    header = file.read(HEADER.size)
    if len(header) < HEADER.size or not header.startswith(MAGIC):
        raise IrisError("This is not an irislatch export")
    if (version := HEADER.unpack(header)[1]) != VERSION:
        raise IrisError(f"The export's format {version} needs a newer irislatch")
    for number in count():
        (length,) = LENGTH.unpack(read(LENGTH.size))
        try:
            plain = key.unseal(read(length), header + LENGTH.pack(number))
        except BrokenSeal:
            cause = "is damaged" if number else "was made with another site key"
            raise IrisError(f"The export {cause}. Nothing was imported") from None
        yield (part := Part.model_validate_json(plain))
        if part.is_last:
            return

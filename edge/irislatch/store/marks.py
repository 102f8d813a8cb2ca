"""How far stores have read one another.

A store's ID and revision cannot say: copies of one disk share both, and then go their own ways.
So each export marks its revision with a random name, which only stores with that history know.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from irislatch.store.revisions import current_revision
from irislatch.store.tables import store_row, table

RECENT = 100  # marks that a store shows; whoever has read none of them gets everything


class Origin(BaseModel):
    """Of an export."""

    store: str
    since: int
    revision: int
    marks: dict[str, int] = {}  # revisions by mark; an export of format 1 has none


class Position(BaseModel):
    store: str
    revision: int
    imported: dict[str, int]  # how far it has read each other store
    marks: dict[str, int] = {}  # its own
    read: list[str] = []  # the newest mark that it has read of each other store

    def read_by(self, other: "Position") -> int:
        """The revision up to which the other has all our changes."""
        return max((self.marks[mark] for mark in other.read if mark in self.marks), default=0)


@dataclass
class Marks:
    database: sqlite3.Connection

    def position(self) -> Position:
        newest = self._newest_read()
        return Position(
            store=store_row(self.database)["id"],
            revision=current_revision(self.database),
            imported={row["store"]: row["revision"] for row in newest},
            marks=self._own(),
            read=[row["mark"] for row in newest],
        )

    def origin(self, since: int) -> Origin:
        marks = self._own()
        store = store_row(self.database)["id"]
        return Origin(
            store=store, since=since, revision=max(marks.values(), default=0), marks=marks
        )

    def mark_revision(self) -> None:
        own = table(self.database, "own_marks")
        revision = current_revision(self.database)
        own.insert({"revision": revision, "mark": secrets.token_hex(8)}, ignore=True)
        own.delete_where("revision < ?", [min(self._own().values())])

    def read_up_to(self, origin: Origin) -> int:
        """Of the history that this export comes from."""
        if origin.marks:
            return max((row["revision"] for row in self._read_among(origin)), default=0)
        return self.position().imported.get(origin.store, 0)

    def is_from_a_copy(self, origin: Origin) -> bool:
        """True if we are or have read a store of this ID, whose history is not this export's."""
        if origin.marks and origin.store == store_row(self.database)["id"]:
            own = self._own()
            is_recent = len(own) < RECENT or origin.revision >= min(own.values())
            return is_recent and max(origin.marks, key=origin.marks.__getitem__) not in own
        ours = [
            row
            for row in self._newest_read()
            if row["store"] == origin.store and _has_own_mark(row)
        ]
        if not origin.marks or any(row["mark"] in origin.marks for row in ours):
            return False
        if self.read_up_to(origin) == origin.revision:  # an older export, imported again
            return False
        shows_all = len(origin.marks) < RECENT
        return any(shows_all or row["revision"] >= min(origin.marks.values()) for row in ours)

    def note_read(self, origin: Origin) -> None:
        read = table(self.database, "read_marks")
        marks = origin.marks or {f"{origin.store} {origin.revision}": origin.revision}
        newest = max(marks, key=marks.__getitem__)
        if read.count_where("mark = ?", [newest]):
            return
        for row in self._newest_read():
            if row["mark"] in marks or (row["store"] == origin.store and not _has_own_mark(row)):
                read.update(row["mark"], {"is_newest": False})
        rows = [
            {"mark": mark, "store": origin.store, "revision": revision, "is_newest": mark == newest}
            for mark, revision in marks.items()
        ]
        read.insert_all(rows, ignore=True)

    def forget_read(self) -> None:
        """So that the next sync brings everything."""
        table(self.database, "read_marks").delete_where()

    def _own(self) -> dict[str, int]:
        rows = table(self.database, "own_marks").rows_where(order_by="revision DESC", limit=RECENT)
        return {row["mark"]: row["revision"] for row in rows}

    def _newest_read(self) -> list[dict[str, Any]]:
        """Furthest first, so that of copies with one ID, the least read is the last."""
        read = table(self.database, "read_marks")
        return list(read.rows_where("is_newest = 1", order_by="revision DESC"))

    def _read_among(self, origin: Origin) -> Iterator[dict[str, Any]]:
        among = f"mark IN ({', '.join('?' * len(origin.marks))})"
        return table(self.database, "read_marks").rows_where(among, list(origin.marks))


def _has_own_mark(row: dict[str, Any]) -> bool:
    """One that stands in for format 1's revision is made of the store's ID."""
    return not row["mark"].startswith(row["store"])

"""Sealed records, in rows that never move.

When SQLite deletes or resizes a row, it shifts the neighbors between pages, and leaves copies of
them that `secure_delete` never finds. So a slot is only ever appended, or overwritten at its size.
"""

import sqlite3
from dataclasses import dataclass

OWNER_BYTES = 16


@dataclass
class Slots:
    """`owner` is the ID of the row that points here, lest a damaged pointer clear another's."""

    database: sqlite3.Connection
    has_erased: bool = False

    def add(self, owner: bytes, sealed: bytes) -> int:
        query = "SELECT number FROM free_slots WHERE size = ? LIMIT 1"
        if free := self.database.execute(query, [len(sealed)]).fetchone():
            self.database.execute("DELETE FROM free_slots WHERE number = ?", free)
            self.database.execute(
                "UPDATE slots SET owner = ?, sealed = ? WHERE number = ?", [owner, sealed, *free]
            )
            return free[0]
        added = self.database.execute("INSERT INTO slots VALUES (NULL, ?, ?)", [owner, sealed])
        assert added.lastrowid
        return added.lastrowid

    def replace(self, number: int, owner: bytes, sealed: bytes) -> int:
        """Returns the slot that now holds it."""
        self._free(number, owner)
        return self.add(owner, sealed)

    def erase(self, number: int, owner: bytes) -> None:
        self._free(number, owner)
        self.has_erased = True

    def _free(self, number: int, owner: bytes) -> None:
        cleared = self.database.execute(
            f"UPDATE slots SET owner = zeroblob({OWNER_BYTES}), sealed = zeroblob(length(sealed))"
            " WHERE number = ? AND owner = ?",
            [number, owner],
        )
        if cleared.rowcount:
            self.database.execute(
                "INSERT INTO free_slots SELECT number, length(sealed) FROM slots WHERE number = ?",
                [number],
            )

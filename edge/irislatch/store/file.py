"""The store's file: opening it, checking what it is, and transactions."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from irislatch.errors import IrisError
from irislatch.store.records import APPLICATION_ID, FORMAT_VERSION, Records

BUSY_SECONDS = 30


class Store:
    """Threads and processes may share a store. The file appears with the first write."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._lock = threading.Lock()
        self._database: Database | None = None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Records]:
        """All or nothing. A writer locks first, so that what it read still holds when it writes."""
        try:
            with self._lock:
                if write or self.path.exists():
                    yield from self._on_disk(write)
                else:
                    yield from _empty_records()
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise IrisError(f"Cannot use the store {self.path}: {cause}") from error

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None

    def _on_disk(self, write: bool) -> Iterator[Records]:
        database = self._database = self._database or self._connect()
        database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            records = Records(database)
            if not self._is_blank(database):
                yield records
            elif write:
                records.create_tables()
                yield records
            else:
                yield from _empty_records()
            database.commit()
        finally:
            database.rollback()

    def _connect(self) -> Database:
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite gives its journal the same mode
        connection = sqlite3.connect(self.path, BUSY_SECONDS, check_same_thread=False)
        database = Database(connection, execute_plugins=False)
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA synchronous = EXTRA")  # also syncs the journal's removal
        return database

    def _is_blank(self, database: Database) -> bool:
        """Raises for a file that is neither blank nor a store that this release can read."""
        if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            if database.table_names():
                raise sqlite3.DatabaseError("it is another program's database")
            return True
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"its format {version} needs a newer irislatch")
        return False


def _empty_records() -> Iterator[Records]:
    with closing(Database(memory=True, execute_plugins=False)) as database:
        records = Records(database)
        records.create_tables()
        yield records

"""The store's files: opening them, checking what they are, and transactions."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from irislatch.core.errors import IrisError, StoreError
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.migration import from_version_1
from irislatch.store.records import Records
from irislatch.store.schema import APPLICATION_ID, FORMAT_VERSION, create_tables

BUSY_SECONDS = 30
BLANK = 0  # the format version of an empty file


class Connection(NamedTuple):
    database: sqlite3.Connection
    key: Key


class Store:
    """Threads and processes may share a store. Its file and key appear with the first write."""

    def __init__(
        self, path: str | os.PathLike[str], key_file: str | os.PathLike[str] | None = None
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.key_file = Path(key_file or f"{self.path}.key").expanduser().absolute()
        self._lock = threading.Lock()  # for the writer
        self._writer: Connection | None = None
        self._idle_readers: SimpleQueue[Connection] = SimpleQueue()

    def exists(self) -> bool:
        return self._writer is not None or (self.path.exists() and self.path.stat().st_size > 0)

    def require_exists(self) -> None:
        if not self.exists():
            raise IrisError(
                f"There is no store at {self.path}: enroll someone, or run `irislatch init`"
            )

    @contextmanager
    def reading(self) -> Iterator[Records]:
        """One snapshot, which waits for no write. A store that does not exist reads as empty."""
        with self._reporting(), self._reader() as (database, key), _transaction(database, "BEGIN"):
            yield Records(database, key, self.path)

    @contextmanager
    def reading_between_writes(self) -> Iterator[Records]:
        """While no other thread writes through this object. Other programs may."""
        with self._lock, self.reading() as records:
            yield records

    @contextmanager
    def writing(self, actor: str, undo: Callable[[], None] | None = None) -> Iterator[Records]:
        """All or nothing. It locks first, so that what it read still holds when it writes.

        If it ends in nothing, `undo` runs before any other thread gets the store.
        """
        with self._reporting(), self._lock:
            self._writer = self._writer or self._open()
            database, key = self._writer
            with _transaction(database, "BEGIN IMMEDIATE", undo):
                yield (records := Records(database, key, self.path, actor))
                was_asked_to_erase = records.people.has_erased
                records.purge_expired()
                if records.people.has_erased:
                    database.execute("UPDATE store SET scrub_due = scrub_due + 1")
            if not _scrub(database, patient=was_asked_to_erase) and was_asked_to_erase:
                raise StoreError(
                    f"Erased, but another program is reading {self.path}, so old pages remain in"
                    " its log until the next write after that program is done"
                )

    def close(self) -> None:
        idle, self._idle_readers = self._idle_readers, SimpleQueue()
        while not idle.empty():
            idle.get().database.close()
        with self._lock:
            if self._writer:
                self._writer.database.close()
                self._writer = None

    @contextmanager
    def _reader(self) -> Iterator[Connection]:
        if not self.exists():
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
                create_tables(database, key := Key(b""))
                yield Connection(database, key)
            return
        idle = self._idle_readers
        try:
            reader = idle.get_nowait()
        except Empty:
            reader = self._open()
        try:
            yield reader
        finally:
            idle.put(reader)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, BrokenSeal) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"Cannot use the store {self.path}: {cause}") from error

    def _open(self) -> Connection:
        if not self.path.parent.exists():
            raise FileNotFoundError("its folder does not exist; `irislatch init` makes it")
        with _folder_lock(self.path.parent):
            if not self.path.exists():
                self.path.touch(mode=0o600)  # SQLite gives its log the same mode
            database = connect(self.path)
            try:
                return Connection(database, self._prepare(database))
            except BaseException:
                database.close()
                raise

    def _prepare(self, database: sqlite3.Connection) -> Key:
        version = _format_version(database)
        if version == FORMAT_VERSION and not self.key_file.exists():
            raise StoreError(
                f"The key of the store {self.path} is missing: put it back at {self.key_file}."
                " Nothing else can open the store"
            )
        key = (Key.load if self.key_file.exists() else Key.create)(self.key_file)
        if version < FORMAT_VERSION:
            with _transaction(database, "BEGIN EXCLUSIVE"):
                create_tables(database, key)
                records = Records(database, key, self.path, "irislatch")
                if version != BLANK:
                    from_version_1(records)
                records.audit.record("store_key_set", detail=key.fingerprint.hex()[:8])
        if database.execute("SELECT key_fingerprint FROM store").fetchone() != (key.fingerprint,):
            raise StoreError(f"{self.key_file} is the wrong key for the store {self.path}")
        database.execute("PRAGMA journal_mode = WAL")
        return key


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    for pragma in ("secure_delete = ON", "synchronous = EXTRA", "foreign_keys = ON"):
        database.execute(f"PRAGMA {pragma}")
    return database


@contextmanager
def _transaction(
    database: sqlite3.Connection, begin: str, undo: Callable[[], None] | None = None
) -> Iterator[None]:
    database.execute(begin)
    try:
        yield
        database.commit()
    except BaseException:
        if undo:
            undo()
        database.rollback()
        raise


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    """SQLite's own locks cover neither the making of the key nor a change of journal mode."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _format_version(database: sqlite3.Connection) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        if database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            raise sqlite3.DatabaseError("it is another program's database")
        return BLANK
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise sqlite3.DatabaseError(f"its format {version} needs a newer irislatch")
    return version


def _scrub(database: sqlite3.Connection, patient: bool) -> bool:
    """Empty the write-ahead log if it may still hold erased rows. A reader can hold this up."""
    if not (due := database.execute("SELECT scrub_due FROM store").fetchone()[0]):
        return True
    database.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS * patient}")
    try:
        is_blocked = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        database.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")
    if not is_blocked:
        database.execute("UPDATE store SET scrub_due = 0 WHERE scrub_due = ?", [due])
    return not is_blocked

"""An open store, and its transactions."""

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from irislatch.core.errors import IrisError, StoreError
from irislatch.core.files import remove_abandoned_drafts
from irislatch.store import opening
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.locks import write_lock
from irislatch.store.opening import BUSY_SECONDS, transaction
from irislatch.store.records import Records
from irislatch.store.retention import follow_clock, purge_expired

# A chore writes for so long at a time, and then lets waiting decisions through.
TURN_SECONDS = 0.01
MOVE_AND_RESTORE = ". Move the file away, leave its key in place, and restore a backup"
PAUSE_SECONDS = 0.005

Step = Callable[[Records], object]


class Store:
    """Threads and processes may share a store. Its file and key appear with the first write."""

    def __init__(
        self, path: str | os.PathLike[str], key_file: str | os.PathLike[str] | None = None
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.key_file = Path(key_file or f"{self.path}.key").expanduser().absolute()
        self._key: Key | None = None
        self._inode: int | None = None  # of the file that our connections have open
        self._lock = threading.Lock()  # for the writer
        self._writer: sqlite3.Connection | None = None
        self._idle_readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()

    def exists(self) -> bool:
        """One that was lost, or cut to nothing, counts too, so that using it is an error."""
        if self._inode is not None or not opening.is_blank(self.path):
            return True
        return bool(opening.traces_of(self.path, self.key_file))

    def require_exists(self) -> None:
        if not self.exists():
            raise IrisError(
                f"There is no store at {self.path}: enroll someone, or run `irislatch init`"
            )

    @contextmanager
    def reading(self) -> Iterator[Records]:
        """One snapshot, which waits for no write. A store that does not exist reads as empty."""
        with self.reporting():
            if self.exists():
                with self._reader() as database, transaction(database, "BEGIN"):
                    yield self._records(database)
            else:
                key = Key.new()
                with closing(opening.empty_store(key)) as database:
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
        with self._write(actor, undo) as records:
            yield records
            has_erased = records.slots.has_erased
        if has_erased and not self.empty_log(BUSY_SECONDS):
            raise StoreError(
                f"Done, but another program is reading {self.path}, so old pages remain in its log"
                " until the next write after that program is done"
            )

    def write_in_turns(
        self,
        actor: str,
        steps: Iterable[Step],
        before_each: Callable[[], object] | None = None,
        undo: Callable[[], None] | None = None,
    ) -> None:
        """For a long chore. Each step is all or nothing, and no decision waits long."""
        waiting = deque(steps)
        while waiting:
            if before_each:
                before_each()
            with self._write(actor, undo) as records:
                end = time.monotonic() + TURN_SECONDS
                waiting.popleft()(records)
                while waiting and time.monotonic() < end:
                    waiting.popleft()(records)
            time.sleep(PAUSE_SECONDS)

    def empty_log(self, seconds: float) -> bool:
        """Wait for readers to let go of erased rows, and hold up no write meanwhile."""
        deadline = time.monotonic() + seconds
        while True:
            with self._locked_writer() as database:
                if _try_to_empty_log(database, TURN_SECONDS):
                    return True
            if time.monotonic() > deadline:
                return False
            time.sleep(10 * TURN_SECONDS)

    def close(self) -> None:
        idle, self._idle_readers = self._idle_readers, SimpleQueue()
        while not idle.empty():
            idle.get().close()
        with self._lock:
            if self._writer:
                self._writer.close()
            self._writer = None
            self._key = None
            self._inode = None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, BrokenSeal) as error:
            cause = getattr(error, "strerror", None) or error
            remedy = MOVE_AND_RESTORE if "malformed" in str(cause) else ""
            raise StoreError(f"Cannot use the store {self.path}: {cause}{remedy}") from error

    @contextmanager
    def _write(self, actor: str, undo: Callable[[], None] | None) -> Iterator[Records]:
        with self._locked_writer() as database:
            with transaction(database, "BEGIN IMMEDIATE", undo):
                records = self._records(database, actor)
                follow_clock(records)
                yield records
                records.clock.save(database)
                records.audit.actor = "irislatch"
                purge_expired(records)  # after a change of key it opens nobody, and so waits
                if records.slots.has_erased:
                    database.execute("UPDATE store SET scrub_due = 1")
            _try_to_empty_log(database, 0)

    @contextmanager
    def _locked_writer(self) -> Iterator[sqlite3.Connection]:
        with self.reporting(), self._lock:
            self._require_same_file()
            if self._writer is None:
                self._writer = self._open()
                remove_abandoned_drafts(self.path.parent)
            with write_lock(self.path, BUSY_SECONDS):
                yield self._writer

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        self._require_same_file()
        idle = self._idle_readers
        try:
            reader = idle.get_nowait()
        except Empty:
            reader = self._open()
        try:
            yield reader
        finally:
            idle.put(reader)

    def _open(self) -> sqlite3.Connection:
        database = opening.open_store(self.path, self.key_file)
        self._inode = self.path.stat().st_ino
        return database

    def _require_same_file(self) -> None:
        """Otherwise some of our connections would use the old file, and some the new."""
        if self._inode and not (self.path.exists() and self.path.stat().st_ino == self._inode):
            raise StoreError(
                f"The store {self.path} was moved or replaced: start this program again"
            )

    def _records(self, database: sqlite3.Connection, actor: str = "") -> Records:
        key = self._key
        if key is None or key.fingerprint != opening.key_fingerprint(database):
            key = self._key = opening.key_of(database, self.path, self.key_file)
        return Records(database, key, self.path, actor)


def _try_to_empty_log(database: sqlite3.Connection, seconds: float) -> bool:
    """If the write-ahead log may still hold erased rows. A reader can hold this up."""
    if not database.execute("SELECT scrub_due FROM store").fetchone()[0]:
        return True
    database.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")
    try:
        is_blocked = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        database.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")
    if not is_blocked:
        database.execute("UPDATE store SET scrub_due = 0")
    return not is_blocked

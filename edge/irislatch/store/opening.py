"""Make a store's file, or check what a file is and bring it up to date."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from irislatch.core.errors import StoreError
from irislatch.core.files import remove_abandoned_drafts, whole_path
from irislatch.store.key import Key
from irislatch.store.locks import folder_lock
from irislatch.store.records import Records
from irislatch.store.schema import APPLICATION_ID, FORMAT_VERSION, create_tables

BUSY_SECONDS = 30
ENCRYPTED_FROM = 2


def connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(
        path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    for pragma in ("secure_delete = ON", "synchronous = EXTRA", "foreign_keys = ON"):
        database.execute(f"PRAGMA {pragma}")
    return database


@contextmanager
def transaction(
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


def is_blank(path: Path) -> bool:
    return not path.exists() or path.stat().st_size < 2  # SQLite takes one byte for none


def traces_of(path: Path, key_file: Path) -> list[Path]:
    """What shows that a store was here. A key alone does not: it may be meant for a new one."""
    return [each for each in (path, _marker(path)) if each.exists()] if key_file.exists() else []


def open_store(path: Path, key_file: Path) -> sqlite3.Connection:
    if not path.parent.exists():
        raise FileNotFoundError("its folder does not exist; `irislatch init` makes it")
    if is_blank(path):
        with folder_lock(path, BUSY_SECONDS):
            if is_blank(path):
                _create(path, key_file)
    database = connect(path)
    try:
        mode = database.execute("PRAGMA journal_mode").fetchone()[0]
        if mode != "wal" or format_version(database) != FORMAT_VERSION:
            with folder_lock(path, BUSY_SECONDS):
                _bring_up_to_date(database, path, key_file)
        database.execute("SELECT 1 FROM store").fetchall()  # makes the log, for the write lock
        with suppress(OSError):  # a full disk must not keep anyone from reading
            _marker(path).touch(0o600, exist_ok=False)
    except BaseException:
        database.close()
        raise
    return database


def empty_store(key: Key) -> sqlite3.Connection:
    """In memory."""
    database = connect(":memory:")
    create_tables(database, key)
    return database


def install(source: sqlite3.Connection, path: Path) -> None:
    """Make a copy of the source the store at this path. The caller holds the folder's lock."""
    for leftover in ("-wal", "-shm", "-journal"):  # of a lost store; SQLite would replay them
        Path(f"{path.resolve()}{leftover}").unlink(missing_ok=True)
    copy_to(source, path.resolve(), replace=True)


def copy_to(source: sqlite3.Connection, path: Path, *, replace: bool) -> None:
    """One snapshot, as one file, whole or not at all."""
    remove_abandoned_drafts(path.parent)
    with whole_path(path, replace=replace) as draft:
        # The draft is locked already, and on a network share SQLite's lock would clash with that.
        unlocked = f"{draft.absolute().as_uri()}?vfs=unix-none"
        try:
            with closing(sqlite3.connect(unlocked, uri=True)) as copy:
                copy.execute("PRAGMA locking_mode = EXCLUSIVE")
                copy.execute("PRAGMA journal_mode = OFF")
                source.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.Error as error:
            raise StoreError(f"Cannot write {path}: {error}") from error


def format_version(database: sqlite3.Connection) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is another program's database")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise sqlite3.DatabaseError(f"its format {version} needs a newer irislatch")
    return version


def key_fingerprint(database: sqlite3.Connection) -> bytes:
    return database.execute("SELECT key_fingerprint FROM store").fetchone()[0]


def key_of(database: sqlite3.Connection, path: Path, key_file: Path) -> Key:
    """Of an encrypted store."""
    if not key_file.exists():
        raise StoreError(
            f"The key of the store {path} is missing: put it back at {key_file}."
            " Nothing else can open the store"
        )
    if not (key := Key.load(key_file).as_it_was(key_fingerprint(database))):
        raise StoreError(f"{key_file} is the wrong key for the store {path}")
    return key


def migrate(database: sqlite3.Connection, key: Key, path: Path) -> None:
    from irislatch.store import migration

    with transaction(database, "BEGIN EXCLUSIVE"):
        if (version := format_version(database)) < FORMAT_VERSION:
            migration.migrate(database, version, key, path)


def _create(path: Path, key_file: Path) -> None:
    if traces := traces_of(path, key_file):
        state = "is damaged: its file is empty" if path.exists() else "is missing: its file is gone"
        raise StoreError(
            f"The store {path} {state}, though its key is still there. Put the file back, or bring"
            " back a backup with `irislatch store restore`. To start again with nobody, delete"
            f" {' and '.join(map(str, traces))}"
        )
    key = _key_for_new_store(key_file)
    with closing(empty_store(key)) as database:
        records = Records(database, key, path, "irislatch")
        records.audit.record("store_key_set", detail=key.fingerprint.hex()[:8])
        install(database, path)


def _bring_up_to_date(database: sqlite3.Connection, path: Path, key_file: Path) -> None:
    version = format_version(database)
    if version < FORMAT_VERSION:
        is_encrypted = version >= ENCRYPTED_FROM
        key = key_of(database, path, key_file) if is_encrypted else _key_for_new_store(key_file)
        migrate(database, key, path)
        for folder in path.parent.glob(".restore-*/"):  # a stopped restore of 0.1.0, with the key
            shutil.rmtree(folder, ignore_errors=True)
    database.execute("PRAGMA journal_mode = WAL")


def _marker(path: Path) -> Path:
    """An empty file, which outlasts the store's."""
    return path.with_name(f"{path.name}.made")


def _key_for_new_store(key_file: Path) -> Key:
    return Key.load(key_file) if key_file.exists() else Key.create(key_file)

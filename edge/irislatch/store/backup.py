"""Open a backup, and make one a device's store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from irislatch.core.errors import IrisError
from irislatch.store import opening
from irislatch.store.damage import require_whole_file
from irislatch.store.file import Store
from irislatch.store.key import Key
from irislatch.store.key_change import change_key
from irislatch.store.locks import folder_lock
from irislatch.store.records import Records
from irislatch.store.schema import new_id
from irislatch.store.tables import update_store_row

EMPTY_DEVICE = (
    "This device has no enrollments and knows of no erasures. Anyone erased since the backup was"
    " made would come back, until you import from a kiosk that knows of it"
)


class Backup(NamedTuple):
    records: Records
    format_version: int  # before it was migrated
    newest_key: Key  # it may have been changed since the backup

    def is_outdated_by(self, ours: Records) -> bool:
        """Was it made by 0.1.0, at a revision that this store has had or has read since?"""
        if self.format_version != 2:
            return False
        theirs = self.records.marks.position()
        return theirs.imported[theirs.store] <= ours.marks.position().imported.get(theirs.store, -1)


@contextmanager
def opened(path: Path, key_file: Path, actor: str) -> Iterator[Backup]:
    """As a copy in SQLite's temporary file, which has no name, so that a kill leaves nothing."""
    if not path.is_file() or opening.is_blank(path):
        raise IrisError(f"There is no backup at {path}")
    with closing(opening.connect("")) as copy:
        try:
            read_only = f"{path.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(read_only, uri=True)) as original:
                original.backup(copy)
            version = opening.format_version(copy)
            require_whole_file(copy)
            key = _key_of(copy, version, path, key_file)
            newest_key = Key.load(key_file) if key_file.exists() else key
            opening.migrate(copy, key, path)
        except sqlite3.Error as error:
            if str(error) == "file is not a database":
                raise IrisError(
                    f"{path} is not a backup. If it is an export, use `store import`"
                ) from error
            raise IrisError(f"Cannot read the backup {path}: {error}") from error
        yield Backup(Records(copy, key, path, actor), version, newest_key)


def put_in_place(backup: Backup, store: Store) -> bool:
    """Make the backup this device's store, under the newest key, unless it has a store by now."""
    records = backup.records
    with store.reporting(), folder_lock(store.path, opening.BUSY_SECONDS):
        if not opening.is_blank(store.path):
            return False
        if not store.key_file.exists():
            backup.newest_key.save(store.key_file)
        key = Key.load(store.key_file)
        if not key.as_it_was(records.key.fingerprint):
            raise IrisError(f"{store.key_file} is not the backup's key; move it away first")
        with opening.transaction(records.database, "BEGIN"):
            if key.fingerprint != records.key.fingerprint:
                change_key(records, key)
            update_store_row(records.database, id=new_id().hex())
            records.audit.record("restore", detail="onto an empty device")
        opening.install(records.database, store.path)
    return True


def _key_of(copy: sqlite3.Connection, version: int, path: Path, key_file: Path) -> Key:
    if version < opening.ENCRYPTED_FROM:
        return Key.load(key_file) if key_file.exists() else Key.new()
    if not key_file.exists():
        raise IrisError(f"The backup's key is not at {key_file}; name it with --key-file")
    return opening.key_of(copy, path, key_file)

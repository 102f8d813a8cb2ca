"""Whole copies of a store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_path
from irislatch.store.file import Store, connect
from irislatch.store.key import Key
from irislatch.store.schema import new_id

EMPTY_DEVICE = (
    "This device has no enrollments and knows of no erasures. Anyone erased since the backup was"
    " made would come back, until you import from a kiosk that knows of it"
)


def copy_store(source: Path, target: Path) -> None:
    """One snapshot, as one file, while others go on using the store. It never overwrites."""
    try:
        with (
            whole_path(target, replace=False) as draft,
            closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as original,
            closing(connect(draft)) as copy,
        ):
            original.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        if str(error) == "file is not a database":
            raise IrisError(
                f"{source} is not a backup. If it is an export, use `store import`"
            ) from error
        raise IrisError(f"Cannot copy {source} to {target}: {error}") from error


@contextmanager
def opened_copy(
    backup: Path, store: Store, key_file: str | os.PathLike[str] | None
) -> Iterator[Store]:
    """A scratch copy, as opening a store writes to it."""
    key_path = Path(key_file or store.key_file)
    if not backup.is_file() or backup.stat().st_size < 2:  # SQLite takes one byte for none
        raise IrisError(f"There is no backup at {backup}")
    with (
        TemporaryDirectory(prefix=".restore-", dir=store.path.parent) as folder,
        closing(Store(Path(folder, backup.name))) as copy,
    ):
        copy_store(backup, copy.path)
        if not key_path.exists():
            raise IrisError(f"The backup's key is not at {key_path}; name it with --key-file")
        Key.load(key_path).save(copy.key_file)
        try:
            with copy.reading() as records:
                records.require_intact()
        except IrisError as error:
            cause = str(error).replace(str(copy.key_file), str(key_path))
            raise IrisError(cause.replace(str(copy.path), str(backup))) from error
        yield copy


def put_in_place(copy: Store, store: Store, actor: str) -> int:
    """Make the copy this device's store. Returns how many people it holds."""
    key = Key.load(copy.key_file)
    if not store.key_file.exists():
        key.save(store.key_file)
    elif Key.load(store.key_file).fingerprint != key.fingerprint:
        raise IrisError(f"{store.key_file} is not the backup's key; move it away first")
    with copy.writing(actor) as records:
        # Its revisions start over from the backup's, so other kiosks must take it for a new store.
        records.database.execute("UPDATE store SET id = ?", [new_id().hex()])
        records.audit.record("restore", detail="onto an empty device")
        count = records.people.count()
    copy.close()
    for leftover in ("-wal", "-shm"):  # of a lost store; SQLite would replay them into this one
        Path(f"{store.path}{leftover}").unlink(missing_ok=True)
    store.path.unlink(missing_ok=True)  # an empty file
    copy_store(copy.path, store.path)
    return count

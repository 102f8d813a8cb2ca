"""Read text as editors save it; write a file whole or not at all, for its owner alone."""

import codecs
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp
from typing import BinaryIO

from irislatch.core.errors import IrisError

DRAFT_ENDING = ".irislatch.draft"
NEW_DRAFT_SECONDS = 60
JOURNAL_ENDINGS = ("-journal", "-wal", "-shm")


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its mark. A legacy code page cannot be told from another."""
    try:
        data = path.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise IrisError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise IrisError(f"Cannot read {path}: save it as text in UTF-8") from error


@contextmanager
def whole_path(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """A draft to write, which takes the path's name once it is safe on disk."""
    if not replace and path.exists():
        raise IrisError(f"{path} already exists")
    if path.name.endswith(JOURNAL_ENDINGS):
        raise IrisError(f"Cannot write {path}: SQLite would take it for a journal, and delete it")
    try:
        descriptor, name = mkstemp(DRAFT_ENDING, f".{path.name}.", path.parent)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)  # for as long as its writer lives
            yield Path(name)
            os.fsync(descriptor)
            Path(name).replace(path)
        finally:
            os.close(descriptor)
            Path(name).unlink(missing_ok=True)
        _sync_folder(path.parent)
    except OSError as error:
        raise IrisError(f"Cannot write {path}: {error.strerror}") from error


@contextmanager
def whole_file(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    with whole_path(path, replace=replace) as draft, draft.open("wb") as file:
        yield file


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of programs that were killed. An empty one may be too new to be locked."""
    for draft in folder.glob(f".*{DRAFT_ENDING}"):
        with suppress(OSError), draft.open("rb") as file:
            found = draft.stat()
            if found.st_size or time.time() - found.st_mtime > NEW_DRAFT_SECONDS:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

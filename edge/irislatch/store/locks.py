"""Locks between programs, for what SQLite's own do not cover."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 0.001


def folder_lock(store: Path, seconds: float) -> AbstractContextManager[None]:
    """For making the store and its key, migrating it, and changing its journal mode."""
    return _locked(store.parent, seconds)


def write_lock(store: Path, seconds: float) -> AbstractContextManager[None]:
    """For every commit and checkpoint, by a program that has the store open.

    Before 3.51.3, SQLite can corrupt a database if one connection commits while another starts a
    checkpoint (sqlite.org/wal.html, "The WAL-Reset Bug"). The lock is on the log, as SQLite keeps
    none of its own there that closing a descriptor would drop.
    """
    return _locked(Path(f"{store.resolve()}-wal"), seconds)


@contextmanager
def _locked(path: Path, seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while not _try_to_lock(descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError(f"another program has kept it locked for {seconds} seconds")
            time.sleep(POLL_SECONDS)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        os.close(descriptor)


def _try_to_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False

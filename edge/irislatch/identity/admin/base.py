"""What each of the operator's jobs works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlite_utils  # noqa: F401 (loaded here, and not while a chore holds the store)

from irislatch.identity.encoder_cache import EncoderCache
from irislatch.store.file import Store
from irislatch.store.index import Index
from irislatch.store.records import Records


@dataclass(frozen=True)
class AdminBase:
    _store: Store
    _index: Index
    _encoders: EncoderCache
    _actor: str

    @contextmanager
    def _writing(self) -> Iterator[Records]:
        """On a store that exists. What is erased also leaves this process's memory."""
        self._store.require_exists()
        with self._store.writing(self._actor) as records:
            yield records
        if records.slots.has_erased:
            self._index.refresh()

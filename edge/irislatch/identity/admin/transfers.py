"""Back up and restore, and exchange enrollments with other kiosks."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from irislatch.core.errors import IrisError
from irislatch.identity.admin.base import AdminBase
from irislatch.identity.merge import Merger, MergeReport
from irislatch.store import backup, transfer
from irislatch.store.key import Key

FilePath = str | os.PathLike[str]


class TransferAdmin(AdminBase):
    def backup(self, path: FilePath) -> None:
        with self._writing() as records:
            records.audit.record("backup")
        backup.copy_store(self._store.path, Path(path))

    def is_empty(self) -> bool:
        """Has this device never held anyone? Then it knows of no erasures either."""
        with self._store.reading() as records:
            return records.people.revision() == 0

    def restore(
        self, path: FilePath, *, key_file: FilePath | None = None, onto_empty: bool = False
    ) -> MergeReport:
        """Bring back what the backup has and the store lacks. Nothing in the store is undone."""
        if self.is_empty() and not onto_empty:
            raise IrisError(backup.EMPTY_DEVICE)
        with backup.opened_copy(Path(path), self._store, key_file) as copy:
            if self._store.exists():
                with copy.reading() as source:
                    return self._merge(transfer.changes(source, since=0), "restore")
            count = backup.put_in_place(copy, self._store, self._actor)
            return MergeReport(added=count)

    def position(self) -> transfer.Position:
        with self._store.reading() as records:
            return transfer.position(records)

    def export_changes(self, file: IO[bytes], site_key: FilePath, since: int = 0) -> int:
        """Returns the revision to give as `since` next time."""
        key = Key.load(Path(site_key))
        with self._writing() as records:
            records.audit.record("export", detail=f"since revision {since}")
        with self._store.reading() as records:
            transfer.write_parts(file, key, transfer.changes(records, since))
            return records.people.revision()

    def import_changes(self, file: IO[bytes], site_key: FilePath) -> MergeReport:
        parts = transfer.read_parts(file, Key.load(Path(site_key)))
        first = next(parts)  # a wrong file or key must not leave a new store behind
        return self._merge(chain([first], parts), "import")

    def _merge(self, parts: Iterator[transfer.Part], event: str) -> MergeReport:
        with self._store.writing(self._actor) as records:
            galleries = self._index.galleries(records)
            return Merger(records, self._encoders, galleries).merge(parts, event)

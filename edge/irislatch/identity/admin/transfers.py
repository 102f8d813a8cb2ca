"""Back up and restore, and exchange enrollments with other kiosks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from irislatch.core.errors import IrisError
from irislatch.identity.admin.base import AdminBase
from irislatch.identity.merge.merger import Merger
from irislatch.identity.merge.people import Source
from irislatch.identity.merge.report import MergeReport
from irislatch.store import backup, opening, transfer
from irislatch.store.damage import find_damage, require_whole_file, seems_damaged
from irislatch.store.key import Key
from irislatch.store.marks import Position
from irislatch.store.revisions import current_revision
from irislatch.store.schema import new_id
from irislatch.store.tables import store_row, update_store_row

FilePath = str | os.PathLike[str]
MAY_BE_ERASED = (
    "0.1.0 may have erased them, and a backup this old cannot tell; enroll them again if not"
)


class TransferAdmin(AdminBase):
    def backup(self, path: FilePath) -> list[str]:
        """Returns what is damaged in the store, and so in the backup too."""
        self._store.require_exists()
        with self._logging_failure("backup"), self._store.reading() as records:
            require_whole_file(records.database)
            damage = find_damage(records)
            opening.copy_to(records.database, Path(path), replace=False)
        with self._writing() as records:
            records.audit.record("backup", detail=f"{len(damage)} damaged" if damage else "")
        return damage

    def is_empty(self) -> bool:
        """Has this device never held anyone? Then it knows of no erasures either."""
        if opening.is_blank(self._store.path):
            return True
        with self._store.reading() as records:
            return current_revision(records.database) == 0

    def restore(
        self, path: FilePath, *, key_file: FilePath | None = None, onto_empty: bool = False
    ) -> MergeReport:
        """Bring back what the backup has and the store lacks. Nothing in the store is undone."""
        if self.is_empty() and not onto_empty:
            raise IrisError(backup.EMPTY_DEVICE)
        key_path = Path(key_file or self._store.key_file)
        with (
            self._logging_failure("restore"),
            backup.opened(Path(path), key_path, self._actor) as copy,
        ):
            damaged = find_damage(copy.records)
            if backup.put_in_place(copy, self._store):
                return MergeReport(added=copy.records.people.count(), damaged=damaged)
            with self._store.reading() as records:
                cannot_tell = (
                    copy.format_version == 1 and store_row(records.database)["erased_without_ids"]
                )
                is_outdated = copy.is_outdated_by(records)
            source = Source(
                is_restore=True,
                is_outdated=is_outdated,
                why_no_newcomers=MAY_BE_ERASED if cannot_tell else None,
            )
            merged = self._merge(source, transfer.changes(copy.records, since=0))
            return replace(merged, damaged=damaged)

    def damage(self, since: int = 0) -> list[str]:
        """What an export since this revision has to leave out."""
        with self._store.reading() as records:
            return find_damage(records, since)

    def position(self) -> Position:
        """A damaged store says that it has read nothing, so that a sync brings whole copies."""
        with self._store.reading() as records:
            position = records.marks.position()
            return position.model_copy(update={"read": []}) if seems_damaged(records) else position

    def read_by(self, other: Position) -> int:
        """The revision up to which the other store has all our changes."""
        with self._store.reading() as records:
            return records.marks.position().read_by(other)

    def store_id(self) -> str:
        with self._store.reading() as records:
            return store_row(records.database)["id"]

    def take_new_id(self) -> None:
        with self._writing() as records:
            update_store_row(records.database, id=new_id().hex())

    def export_changes(self, file: IO[bytes], site_key: FilePath, since: int = 0) -> int:
        """Returns the revision to give as `since` next time."""
        key = Key.load(Path(site_key))
        with self._writing() as records:
            records.marks.mark_revision()
            # Before it is done, so that nothing leaves without a trace.
            records.audit.record("export", detail=f"since revision {since}")
        with self._logging_failure("export"), self._store.reading() as records:
            transfer.write_parts(file, key, transfer.changes(records, since))
            return records.marks.origin(since).revision

    def import_changes(self, file: IO[bytes], site_key: FilePath) -> MergeReport:
        """The whole file is checked first, so a wrong or damaged one changes nothing."""
        key = Key.load(Path(site_key))
        with self._logging_failure("import"), self._seekable(file) as whole:
            start = whole.tell()
            transfer.require_whole(whole, key)
            whole.seek(start)
            return self._merge(Source(), transfer.read_parts(whole, key))

    def _merge(self, source: Source, parts: Iterator[transfer.Part]) -> MergeReport:
        return Merger(self._store, self._index, self._encoders, self._actor, source).merge(parts)

    @contextmanager
    def _seekable(self, file: IO[bytes]) -> Iterator[IO[bytes]]:
        if file.seekable():
            yield file
            return
        with TemporaryFile(dir=self._store.path.parent) as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy

    @contextmanager
    def _logging_failure(self, event: str) -> Iterator[None]:
        try:
            yield
        except (IrisError, OSError):
            # If the store itself is the cause, the first error says more.
            with suppress(IrisError), self._writing() as records:
                records.audit.record(event, outcome="failed")
            raise

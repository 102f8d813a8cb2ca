"""What an operator does with a store, besides enrolling and deciding."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import IO

from irislatch.core.calibration import Calibration
from irislatch.core.errors import IrisError
from irislatch.core.subject import Consent, Expiry, Subject, normalize
from irislatch.encoding.encoder import Encoder
from irislatch.identity.encoder_cache import Workbench
from irislatch.identity.enrollment import Terms
from irislatch.identity.merge import Merger, MergeReport
from irislatch.identity.thresholds import Thresholds
from irislatch.inference.bundle import Bundle, BundleSource
from irislatch.store import backup, transfer
from irislatch.store.audit import AuditEntry
from irislatch.store.clock import EARLIEST
from irislatch.store.key import Key
from irislatch.store.records import Records, Retention

FilePath = str | os.PathLike[str]


class Admin:
    def __init__(self, bench: Workbench, actor: str) -> None:
        self._bench, self._store, self._actor = bench, bench.store, actor

    @contextmanager
    def writing(self) -> Iterator[Records]:
        """On a store that exists. What is erased also leaves this process's memory."""
        self._store.require_exists()
        with self._store.writing(self._actor) as records:
            yield records
        if records.people.has_erased and self._bench.index.is_loaded:
            self._bench.load_index()

    def set_up(self) -> dict[str, str]:
        """Make the store and its first keys. Returns their secrets, or nothing if it has keys."""
        with self._store.reading() as records:
            bundle = self._bench.encoder(records).bundle
        with self._store.writing(self._actor) as records:
            if not records.bundles.current():
                records.bundles.keep(bundle)
            roles = () if records.api_keys.all() else ("admin", "verify")
            return {role: records.api_keys.add(role, role)[1] for role in roles}

    def erase(self, subject: str) -> int:
        with self._store.reading() as records:
            self._bench.person(records, subject)
        with self.writing() as records:
            person = self._bench.person(records, subject)
            records.audit.record("erase", detail=person.enrollment.hex())
            return records.people.erase(person)

    def amend(
        self, subject: str, *, consent: Consent | str | None = None, expires: Expiry | None = None
    ) -> Subject:
        if consent is None and expires is None:
            raise IrisError("Give a consent or an expiry to change")
        terms = Terms(consent, expires)
        with self.writing() as records:
            person = self._bench.person(records, subject)
            records.audit.record("amend", person)
            details = terms.applied_to(person.details, records.clock.system)
            return records.describe(records.people.update(person, details))

    def unlock(self, subject: str) -> None:
        with self.writing() as records:
            records.lockouts.clear(subject := normalize(subject))
            records.audit.record("unlock", records.people.find(subject))

    def subject_data(self, subject: str) -> dict[str, object]:
        """All that the store holds on someone, for them to take away."""
        with self.writing() as records:
            person = self._bench.person(records, subject)
            records.audit.record("subject_export", person)
            templates = [
                {"eye": iris.eye, "template": base64.b64encode(iris.template.to_bytes()).decode()}
                for iris in records.people.irises(person)
            ]
            history = list(map(asdict, records.audit.entries(about=person)))
            return asdict(records.describe(person)) | {"irises": templates, "audit": history}

    def page(self, after: int, limit: int, search: str = "") -> tuple[list[Subject], int | None]:
        """In the order enrolled, and where the next page starts."""
        search = search.strip() and normalize(search).casefold()
        with self._store.reading_at_length() as records:
            matching = (
                p for p in records.people.after(after) if search in p.details.subject.casefold()
            )
            people = list(islice(matching, limit + 1))
            following = people[limit - 1].number if len(people) > limit else None
            return list(map(records.describe, people[:limit])), following

    def audit(self, *, before: int | None = None, limit: int | None = None) -> list[AuditEntry]:
        with self._store.reading_at_length() as records:
            return list(records.audit.entries(before=before, limit=limit))

    def purge(self, *, trust_clock: bool = False) -> int:
        """Erase those whose grace period is over, as every write does. Returns how many."""
        if trust_clock:
            with self.writing() as records:
                if (now := records.clock.system) < EARLIEST:
                    raise IrisError("The clock is not set")
                records.audit.record("clock_trusted")
                records.trust_clock(now)
        with self.writing() as records:
            if (state := records.clock.state) != "right":
                raise IrisError(
                    f"Nothing was purged: the clock seems far {state} since this store's last use."
                    " Set it; or, if it is right, pass --trust-clock"
                )
            return records.keep_house()

    def retention(self, audit_days: int | None = None, grace_days: int | None = None) -> Retention:
        with self.writing() as records:
            if audit_days is not None or grace_days is not None:
                records.set_retention(audit_days, grace_days)
            return records.retention()

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self._bench, self._actor)

    def recalibrate(self, code_id: str, calibration: Calibration) -> None:
        self.thresholds.set(code_id, calibration)

    def upgrade(self, bundle: BundleSource = "default") -> str:
        """From now on, enroll with this bundle, and move people to it. Returns its code ID.

        Under a code that the store has, no threshold loosens: either calibration may know better.
        """
        new = Bundle.load(bundle)
        with self.writing() as records:
            if (code_id := new.code_id) in records.bundles.kept():
                ours = records.bundles.load(code_id).manifest.calibration
                new = new.with_calibration(ours.no_looser_than(new.manifest.calibration))
            records.bundles.keep(new, records.people.oldest_format(code_id))
            Encoder(new).close()  # networks that cannot run must not become the store's
            records.bundles.move_to(code_id)
            records.audit.record("upgrade", detail=f"the store, to code {code_id}")
        return code_id

    def left_behind(self) -> list[str]:
        """Who has an eye with no template in the current code."""
        with self._store.reading_at_length() as records:
            current, left = records.bundles.current(), []
            for person in records.people.after():
                eyes = records.people.eyes(person)
                if any((eye, current) not in eyes for eye, _ in eyes):
                    left.append(person.details.subject)
        return sorted(left)

    def finish_upgrade(self) -> int:
        """Drop the old templates of the eyes that have moved. Returns how many."""
        with self.writing() as records:
            rows = records.people.superseded()
            for tombstone in rows:
                records.people.bury(tombstone)
            records.bundles.drop_unused()
            records.audit.record("upgrade", detail=f"dropped {len(rows)} old templates")
            return len(rows)

    def backup(self, path: FilePath) -> None:
        with self.writing() as records:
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
        with self.writing() as records:
            records.audit.record("export", detail=f"since revision {since}")
        with self._store.reading_at_length() as records:
            transfer.write_parts(file, key, transfer.changes(records, since))
            return records.people.revision()

    def import_changes(self, file: IO[bytes], site_key: FilePath) -> MergeReport:
        parts = transfer.read_parts(file, Key.load(Path(site_key)))
        first = next(parts)  # a wrong file or key must not leave a new store behind
        return self._merge(chain([first], parts), "import")

    def _merge(self, parts: Iterator[transfer.Part], event: str) -> MergeReport:
        with self._store.writing(self._actor) as records:
            galleries = self._bench.index.galleries(records)
            return Merger(records, self._bench, galleries).merge(parts, event)

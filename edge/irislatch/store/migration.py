"""Bring a store of an earlier format up to date, inside the caller's transaction.

The old tables are dropped, which overwrites their pages and any stale copies in them.
"""

import hashlib
import sqlite3
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from irislatch.core.subject import Consent
from irislatch.core.template import Template
from irislatch.inference.bundle import Bundle
from irislatch.store.details import UNORDERED, Consents, Details, Expiries, id_digest
from irislatch.store.irises import Iris
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.marks import Origin
from irislatch.store.people import seal_details
from irislatch.store.records import Records
from irislatch.store.schema import create_tables
from irislatch.store.tables import tables, update_store_row

# Those that others point to come last.
VERSION_2_TABLES = "store networks bundles irises audit people tombstones api_keys lockouts peers"


class OldDetails(BaseModel):
    """As in a store of format 2, and an export of format 1."""

    subject: str
    enrolled_at: float
    consent: Consent | None
    expires_at: float | None
    duplicate_allowed: bool

    def upgraded(self) -> Details:
        """A value's ID comes from the value, so that kiosks that agreed still do."""
        consents = {_change_id(self.consent): self.consent} if self.consent else {}
        expiries = {_change_id(self.expires_at): self.expires_at}
        return Details(
            subject=self.subject,
            enrolled_at=self.enrolled_at,
            consents=Consents(standing=consents),
            expiries=Expiries(standing=expiries),
            duplicate_allowed=self.duplicate_allowed,
        )


def from_any_format(details: Any) -> Any:
    is_old = isinstance(details, dict) and "version" in details
    return OldDetails.model_validate(details).upgraded() if is_old else details


def migrate(database: sqlite3.Connection, version: int, key: Key, path: Path) -> None:
    if version == 1:
        _from_version_1(database, key, path)
    else:
        _from_version_2(database, key, path)


def _from_version_1(database: sqlite3.Connection, key: Key, path: Path) -> None:
    """It was not encrypted. IDs come from the templates, so a backup gets the same ones."""
    db = tables(database)
    create_tables(database, key)
    records = Records(database, key, path, "irislatch")
    if files := {row["name"]: row["content"] for row in db.table("bundle_files").rows}:
        records.bundles.keep(Bundle.read(files.__getitem__, "the store"))
    for row in db.table("templates").rows_where(order_by="id"):
        source = repr((row["subject"], row["eye"], row["enrolled_at"], row["template"]))
        moment = datetime.fromisoformat(row["enrolled_at"]).timestamp()
        details = Details(subject=row["subject"], enrolled_at=moment)
        known = records.people.find(row["subject"])
        person = known or records.people.add(details, _digest(f"enrollment {source}"))
        iris = Iris(
            _digest(f"{row['id']} {source}"), row["eye"], Template.from_bytes(row["template"])
        )
        records.irises.add(person, [iris])
    for name in ("templates", "bundle_files", "state"):
        db.table(name).drop()
    records.audit.record("store_key_set", detail=key.fingerprint.hex()[:8])


def _from_version_2(database: sqlite3.Connection, key: Key, path: Path) -> None:
    db = tables(database)
    for name in VERSION_2_TABLES.split():
        db.rename_table(name, f"old_{name}")
    create_tables(database, key)

    old = db.table("old_store").get(1)
    trusted = old["trusted_time"] or 0.0
    # No number may come again, and from now on revisions give them.
    last_number = db.execute("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchone()[0]
    update_store_row(
        database,
        **{name: old[name] for name in ("id", "code_id", "audit_days", "grace_days")},
        revision=max(old["revision"], last_number),
        last_reading=trusted,
        trusted_time=trusted,
        seen_time=trusted,
        scrub_due=1,
        erased_without_ids=db.table("old_tombstones").count_where("id = enrollment") > 0,
    )
    records = Records(database, key, path, "irislatch")
    _copy_people(records)
    for name, columns in {
        "bundles": "*",
        "networks": "*",
        "api_keys": "*",
        "tombstones": "id, enrollment",
        "lockouts": f"tag, failures, min(failed_at, {trusted})",
        "audit": "number, time, ifnull(trusted_time, 0), actor, event, person, outcome, detail",
    }.items():
        db.execute(f"INSERT INTO {name} SELECT {columns} FROM old_{name}")
    for row in [*db.table("old_peers").rows, old]:  # its own too, to know its earlier backups
        records.marks.note_read(Origin(store=row["id"], since=0, revision=row["revision"]))
    records.people.limit_grace_start_to_now()
    for name in VERSION_2_TABLES.split():
        db.table(f"old_{name}").drop()


def _copy_people(records: Records) -> None:
    """What is damaged stays so, until a restore or a sync mends it."""
    db = tables(records.database)
    for row in db.table("old_people").rows:
        enrollment = row["enrollment"]
        tag = row["tag"]
        sealed = row["sealed"]
        expiry = row["purge_from"]
        with suppress(BrokenSeal):
            old = OldDetails.model_validate_json(records.key.unseal(sealed, enrollment))
            tag = records.people.tag(id_digest(old.subject))
            sealed = seal_details(records.key, enrollment, old.upgraded())
            expiry = old.expires_at
        slot = records.slots.add(enrollment, sealed)
        times = row["last_used"], expiry, row["purge_from"]
        db.execute(
            "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [row["number"], enrollment, tag, slot, *times, row["revision"]],
        )
    for row in db.table("old_irises").rows:
        labels = [row[name] for name in ("number", "id", "person", "eye", "code_id")]
        slot = records.slots.add(row["id"], row["sealed"])
        db.execute("INSERT INTO irises VALUES (?, ?, ?, ?, ?, ?)", [*labels, slot])


def _change_id(value: object) -> str:
    return UNORDERED + _digest(repr(value)).hex()[:16]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]

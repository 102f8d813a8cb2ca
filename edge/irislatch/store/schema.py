"""The store's tables. Subject IDs, consent and templates are only ever in `slots`, sealed."""

import os
import sqlite3

from irislatch.store.key import Key
from irislatch.store.tables import tables

APPLICATION_ID = int.from_bytes(b"IRLS", "big")
FORMAT_VERSION = 3
AUDIT_DAYS = 90
GRACE_DAYS = 30

# sqlite-utils cannot ask for AUTOINCREMENT, without which an entry's number could come again.
AUDIT = """CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    trusted_time REAL NOT NULL,
    actor TEXT NOT NULL,
    event TEXT NOT NULL,
    person INTEGER REFERENCES people ON DELETE SET NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL
)"""


def create_tables(database: sqlite3.Connection, key: Key) -> None:
    """People and irises are numbered by the revision that added them, so no number comes again."""
    from sqlite_utils.db import ForeignKey

    db = tables(database)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    first_row = {
        "id": new_id().hex(),
        "key_fingerprint": key.fingerprint,
        "code_id": None,
        "revision": 0,
        "last_reading": 0.0,
        "trusted_time": 0.0,
        "seen_time": 0.0,
        "audit_days": AUDIT_DAYS,
        "grace_days": GRACE_DAYS,
        "scrub_due": 0,
        "erased_without_ids": False,
    }
    db.table("store").insert(first_row, columns={"code_id": str})

    db.create_table("bundles", {"code_id": str, "digest": str, "retiring": bool}, pk="code_id")
    db.create_table(
        "networks",
        {"code_id": str, "name": str, "content": bytes},
        pk=("code_id", "name"),
        foreign_keys=[ForeignKey("networks", "code_id", "bundles", "code_id", on_delete="CASCADE")],
    )

    db.create_table("slots", {"number": int, "owner": bytes, "sealed": bytes}, pk="number")
    db.create_table("free_slots", {"number": int, "size": int}, pk="number").create_index(["size"])

    people = db.create_table(
        "people",
        {
            "number": int,
            "enrollment": bytes,
            "tag": bytes,
            "slot": int,
            "last_used": float,
            "expires_at": float,
            "purge_from": float,
            "revision": int,
        },
        pk="number",
    )
    people.create_index(["enrollment"], unique=True)
    people.create_index(["tag"], unique=True)
    people.create_index(["revision"])
    people.create_index(["purge_from"])
    db.create_table(
        "irises",
        {"number": int, "id": bytes, "person": int, "eye": str, "code_id": str, "slot": int},
        pk="number",
        foreign_keys=[("person", "people", "number")],
    ).create_index(["person", "eye", "code_id"])
    db.create_table("lost_irises", {"revision": int, "person": int}, pk="revision")

    db.create_table("tombstones", {"id": bytes, "enrollment": bytes}, pk="id")
    erasures = db.create_table("erasures", {"id": str, "tag": bytes, "sealed": bytes}, pk="id")
    erasures.create_index(["tag"])
    absent = db.create_table(
        "absent",
        {"enrollment": bytes, "tag": bytes, "sealed": bytes, "revision": int},
        pk="enrollment",
    )
    absent.create_index(["tag"])
    absent.create_index(["revision"])
    conflicts = db.create_table(
        "conflicts",
        {"ours": bytes, "eye": str, "theirs": bytes, "their_tag": bytes},
        pk=("ours", "theirs"),
    )
    conflicts.create_index(["theirs"]).create_index(["their_tag"])

    db.create_table("own_marks", {"revision": int, "mark": str}, pk="revision")
    db.create_table(
        "read_marks", {"mark": str, "store": str, "revision": int, "is_newest": bool}, pk="mark"
    ).create_index(["is_newest"])

    db.execute(AUDIT)
    db.table("audit").create_index(["trusted_time"]).create_index(["person"])
    db.create_table(
        "api_keys", {"digest": bytes, "name": str, "role": str, "created": float}, pk="digest"
    ).create_index(["name"], unique=True)
    db.create_table(
        "lockouts", {"tag": bytes, "failures": int, "failed_at": float}, pk="tag"
    ).create_index(["failed_at"])


def new_id() -> bytes:
    return os.urandom(16)

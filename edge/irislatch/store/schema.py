"""The store's tables. Subject IDs, consent and templates are only ever in `sealed` columns."""

import os
import sqlite3

from irislatch.store.key import Key

APPLICATION_ID = int.from_bytes(b"IRLS", "big")
FORMAT_VERSION = 2
AUDIT_DAYS, GRACE_DAYS = 90, 30

# AUTOINCREMENT never reuses a number, so a reader can ask for what is new to it.
TABLES = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE store (
    id TEXT NOT NULL,
    key_fingerprint BLOB NOT NULL,
    code_id TEXT,
    revision INTEGER NOT NULL DEFAULT 0,
    trusted_time REAL,
    latest_time REAL NOT NULL DEFAULT 0,
    audit_days INTEGER NOT NULL DEFAULT {AUDIT_DAYS},
    grace_days INTEGER NOT NULL DEFAULT {GRACE_DAYS},
    scrub_due INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE bundles (
    code_id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    retiring INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE networks (
    code_id TEXT NOT NULL REFERENCES bundles ON DELETE CASCADE,
    name TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (code_id, name)
);
CREATE TABLE people (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    enrollment BLOB NOT NULL UNIQUE,
    tag BLOB NOT NULL UNIQUE,
    sealed BLOB NOT NULL,
    last_used REAL,
    purge_from REAL,
    revision INTEGER NOT NULL
);
CREATE INDEX people_by_revision ON people (revision);
CREATE INDEX people_to_purge ON people (purge_from) WHERE purge_from IS NOT NULL;
CREATE TABLE irises (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id BLOB NOT NULL,
    person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
    eye TEXT NOT NULL CHECK (eye IN ('left', 'right', 'unknown')),
    code_id TEXT NOT NULL,
    sealed BLOB NOT NULL
);
CREATE INDEX irises_by_person ON irises (person, eye, code_id);
CREATE TABLE tombstones (
    id BLOB PRIMARY KEY,
    enrollment BLOB NOT NULL,
    person INTEGER,
    revision INTEGER NOT NULL
);
CREATE INDEX tombstones_by_revision ON tombstones (revision);
CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    trusted_time REAL,
    actor TEXT NOT NULL,
    event TEXT NOT NULL,
    person INTEGER REFERENCES people ON DELETE SET NULL,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_age ON audit (trusted_time);
CREATE INDEX audit_by_person ON audit (person) WHERE person IS NOT NULL;
CREATE TABLE api_keys (
    digest BLOB PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    created REAL NOT NULL
);
CREATE TABLE lockouts (tag BLOB PRIMARY KEY, failures INTEGER NOT NULL, failed_at REAL NOT NULL);
CREATE INDEX lockouts_by_age ON lockouts (failed_at);
CREATE TABLE peers (id TEXT PRIMARY KEY, revision INTEGER NOT NULL)
"""


def create_tables(database: sqlite3.Connection, key: Key) -> None:
    for statement in TABLES.split(";"):  # `executescript` would end the transaction
        database.execute(statement)
    database.execute(
        "INSERT INTO store (id, key_fingerprint) VALUES (?, ?)", [new_id().hex(), key.fingerprint]
    )


def new_id() -> bytes:
    return os.urandom(16)

"""Every change to who is enrolled takes the next number, so a reader can ask for what is new."""

import sqlite3


def current_revision(database: sqlite3.Connection) -> int:
    return database.execute("SELECT revision FROM store").fetchone()[0]


def next_revision(database: sqlite3.Connection) -> int:
    database.execute("UPDATE store SET revision = revision + 1")
    return current_revision(database)

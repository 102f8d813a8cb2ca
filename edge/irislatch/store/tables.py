"""sqlite-utils, for all but the reads and writes of a decision, an enrollment or an import.

Those keep to plain SQL: a Table looks its schema up again on every call, and a command that only
decides need not wait for the import.
"""

import sqlite3
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlite_utils import Database
    from sqlite_utils.db import Table


def tables(database: sqlite3.Connection) -> "Database":
    from sqlite_utils import Database

    return Database(database, recursive_triggers=False, execute_plugins=False)


def table(database: sqlite3.Connection, name: str) -> "Table":
    return tables(database).table(name)


def store_row(database: sqlite3.Connection) -> dict[str, Any]:
    return table(database, "store").get(1)


def update_store_row(database: sqlite3.Connection, **values: object) -> None:
    table(database, "store").update(1, values)

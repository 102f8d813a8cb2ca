"""The store's tables, and every query on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import NamedTuple

from sqlite_utils import Database

from irislatch.inference.bundle import Bundle
from irislatch.template import Template

APPLICATION_ID = int.from_bytes(b"IRLS", "big")
FORMAT_VERSION = 1
SCHEMA = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE bundle_files (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE state (code_id TEXT, erasures INTEGER NOT NULL)",
    "INSERT INTO state VALUES (NULL, 0)",
    # AUTOINCREMENT never reuses an ID, so a reader can ask for what is new to it.
    """CREATE TABLE templates (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        subject TEXT NOT NULL,
        eye TEXT NOT NULL CHECK (eye IN ('left', 'right', 'unknown')),
        enrolled_at TEXT NOT NULL,
        template BLOB NOT NULL
    )""",
    "CREATE INDEX templates_by_subject ON templates (subject, eye, enrolled_at)",
]


class StoredTemplate(NamedTuple):
    id: int
    subject: str
    eye: str
    template: Template


@dataclass(frozen=True)
class Subject:
    subject: str
    eyes: tuple[str, ...]
    templates: int
    enrolled_at: str  # ISO 8601, in UTC


class Records:
    """Valid inside one of the store's transactions."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create_tables(self) -> None:
        for statement in SCHEMA:
            self._database.execute(statement)

    def code_id(self) -> str | None:
        return self._database.execute("SELECT code_id FROM state").fetchone()[0]

    def erasures(self) -> int:
        return self._database.execute("SELECT erasures FROM state").fetchone()[0]

    def bundle_files(self) -> dict[str, bytes]:
        return dict(self._database.execute("SELECT name, content FROM bundle_files"))

    def keep_bundle(self, bundle: Bundle) -> None:
        files = [{"name": name, "content": content} for name, content in bundle.files.items()]
        self._database.table("bundle_files").insert_all(files)
        self._database.execute("UPDATE state SET code_id = ?", [bundle.manifest.code.id])

    def subjects(self) -> list[Subject]:
        rows = self._database.execute(
            "SELECT subject, group_concat(DISTINCT eye), count(*), min(enrolled_at)"
            " FROM templates GROUP BY subject ORDER BY subject"
        )
        return [Subject(name, tuple(sorted(eyes.split(","))), *rest) for name, eyes, *rest in rows]

    def templates_of(self, subject: str) -> list[StoredTemplate]:
        return list(self._templates("subject = ?", subject))

    def templates_after(self, template_id: int) -> Iterator[StoredTemplate]:
        return self._templates("id > ?", template_id)

    def add(self, subject: str, eye: str, templates: Iterable[Template]) -> None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self._database.table("templates").insert_all(
            {"subject": subject, "eye": eye, "enrolled_at": now, "template": template.to_bytes()}
            for template in templates
        )

    def erase(self, subject: str) -> int:
        self._database.execute("UPDATE state SET erasures = erasures + 1")
        return self._database.execute("DELETE FROM templates WHERE subject = ?", [subject]).rowcount

    def _templates(self, condition: str, value: str | int) -> Iterator[StoredTemplate]:
        query = f"SELECT id, subject, eye, template FROM templates WHERE {condition} ORDER BY id"
        for number, subject, eye, data in self._database.execute(query, [value]):
            yield StoredTemplate(number, subject, eye, Template.from_bytes(data))

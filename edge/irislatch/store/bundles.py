"""The store's own copies of the bundles that made its templates."""

import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

from irislatch.inference.bundle import MANIFEST, Bundle
from irislatch.store.key import BrokenSeal, Key


class KeptBundle(NamedTuple):
    digest: str  # changes with the calibration and the locator
    retiring: bool  # its people get a template of the current code at their next strong match


@dataclass
class Bundles:
    database: sqlite3.Connection
    key: Key

    def current(self) -> str | None:
        """The code ID of new enrollments."""
        return self.database.execute("SELECT code_id FROM store").fetchone()[0]

    def kept(self) -> dict[str, KeptBundle]:
        rows = self.database.execute("SELECT code_id, digest, retiring FROM bundles")
        return {code_id: KeptBundle(digest, bool(retiring)) for code_id, digest, retiring in rows}

    def load(self, code_id: str) -> Bundle:
        query = "SELECT name, content FROM networks WHERE code_id = ?"
        files = dict(self.database.execute(query, [code_id]))
        if self._digest(code_id, files.get(MANIFEST, b"")) != self.kept()[code_id].digest:
            raise BrokenSeal("its bundle is damaged or was tampered with")
        return Bundle.read(files.__getitem__, "the store")

    def keep(self, bundle: Bundle) -> None:
        """In place of any with the same code. The first one becomes the current."""
        code_id, files = bundle.manifest.code.id, bundle.files
        self.database.execute(
            "INSERT INTO bundles (code_id, digest) VALUES (?, ?)"
            " ON CONFLICT (code_id) DO UPDATE SET digest = excluded.digest",
            [code_id, self._digest(code_id, files[MANIFEST])],
        )
        rows = [(code_id, *file) for file in files.items()]
        self.database.executemany("REPLACE INTO networks VALUES (?, ?, ?)", rows)
        self.database.execute("UPDATE store SET code_id = ifnull(code_id, ?)", [code_id])

    def move_to(self, bundle: Bundle) -> None:
        self.keep(bundle)
        self.database.execute("UPDATE store SET code_id = ?", [bundle.manifest.code.id])
        self.database.execute(
            "UPDATE bundles SET retiring = code_id != ?", [bundle.manifest.code.id]
        )

    def drop_unused(self) -> None:
        self.database.execute(
            "DELETE FROM bundles WHERE retiring AND code_id NOT IN (SELECT code_id FROM irises)"
        )

    def _digest(self, code_id: str, manifest: bytes) -> str:
        """The manifest holds the thresholds, and the networks' hashes."""
        return self.key.tag(f"bundle {code_id}", manifest.hex()).hex()

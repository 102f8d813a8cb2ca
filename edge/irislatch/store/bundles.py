"""The store's own copies of the bundles that made its templates."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter

from irislatch.core.calibration import Calibration
from irislatch.core.errors import IrisError
from irislatch.core.template import CodeFormat
from irislatch.inference.bundle import MANIFEST, Bundle
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.tables import table, update_store_row

EARLIER = "earlier calibrations"  # beside a bundle's files, but no part of it: it never travels
CALIBRATIONS = TypeAdapter(list[Calibration])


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

    def keep(self, bundle: Bundle, templates: CodeFormat | None = None) -> None:
        """In place of any with the same code. The first one becomes the current.

        `templates` is the format of those stored under its ID. It outranks the store's copy, so
        that a store whose copy was replaced by a wrong one can be given the right one back.
        """
        if (code_id := bundle.code_id) in self.kept():
            ours = self.load(code_id)
            bundle.require_same_code(ours.with_code(templates or ours.manifest.code), "the store")
            if (replaced := ours.manifest.calibration) != bundle.manifest.calibration:
                self._remember(code_id, [*self.earlier_calibrations(code_id), replaced])
        self.write(bundle)

    def earlier_calibrations(self, code_id: str) -> list[Calibration]:
        """Those that were replaced, oldest first."""
        networks = table(self.database, "networks")
        for row in networks.rows_where("code_id = ? AND name = ?", [code_id, EARLIER]):
            return CALIBRATIONS.validate_json(self.key.unseal(row["content"], _place_of(code_id)))
        return []

    def go_back_to(self, code_id: str, calibration: Calibration) -> None:
        """Forgets the calibrations since that one, so that going back twice goes further back."""
        earlier = self.earlier_calibrations(code_id)
        while earlier and earlier.pop() != calibration:
            pass
        self._remember(code_id, earlier)
        self.write(self.load(code_id).with_calibration(calibration))

    def move_to(self, code_id: str) -> None:
        update_store_row(self.database, code_id=code_id)
        for each in self.kept():
            table(self.database, "bundles").update(each, {"retiring": each != code_id})

    def drop_unused(self) -> None:
        unused = "retiring AND code_id NOT IN (SELECT code_id FROM irises)"
        table(self.database, "bundles").delete_where(unused)

    def intact(self, code_id: str) -> Bundle | None:
        """None if it is damaged, or is not here."""
        with suppress(IrisError):
            if code_id in self.kept():
                return self.load(code_id)
        return None

    def write(self, bundle: Bundle) -> None:
        """With no check against a copy that is here."""
        code_id = bundle.code_id
        files = bundle.files
        row = {"code_id": code_id, "digest": self._digest(code_id, files[MANIFEST])}
        table(self.database, "bundles").upsert(row, pk="code_id")
        rows = [{"code_id": code_id, "name": name, "content": data} for name, data in files.items()]
        table(self.database, "networks").insert_all(rows, replace=True)
        if not self.current():
            update_store_row(self.database, code_id=code_id)

    def carry_over_from(self, earlier: "Bundles") -> None:
        """The same rows, as an earlier key wrote them."""
        for code_id, kept in self.kept().items():
            digest = self.key.carry_over(bytes.fromhex(kept.digest), earlier.key)
            table(self.database, "bundles").update(code_id, {"digest": digest.hex()})
            self._remember(code_id, earlier.earlier_calibrations(code_id))

    def _remember(self, code_id: str, earlier: list[Calibration]) -> None:
        sealed = self.key.seal(CALIBRATIONS.dump_json(earlier), _place_of(code_id))
        row = {"code_id": code_id, "name": EARLIER, "content": sealed}
        table(self.database, "networks").insert(row, replace=True)

    def _digest(self, code_id: str, manifest: bytes) -> str:
        """The manifest holds the thresholds, and the networks' hashes."""
        return self.key.tag(f"bundle {code_id}", manifest.hex()).hex()


def _place_of(code_id: str) -> bytes:
    return f"{EARLIER} {code_id}".encode()

"""The keys that may call the service."""

import secrets
import sqlite3
from dataclasses import dataclass
from typing import Literal, get_args

from irislatch.core.errors import IrisError
from irislatch.core.subject import normalize
from irislatch.store.audit import Audit
from irislatch.store.clock import as_text
from irislatch.store.key import Key

Role = Literal["admin", "verify", "kiosk"]


@dataclass(frozen=True)
class ApiKey:
    name: str
    role: Role
    created: str


@dataclass
class ApiKeys:
    """Only a keyed hash is kept, of the secret and its role, so that no row can be forged."""

    database: sqlite3.Connection
    key: Key
    audit: Audit

    def add(self, role: str, name: str | None = None) -> tuple[ApiKey, str]:
        """Returns the key's secret, for the only time."""
        if role not in get_args(Role):
            raise IrisError(f"The role must be admin, verify or kiosk, not {role!r}")
        name = normalize(name or f"{role}-{secrets.token_hex(3)}", "A key's name")
        if any(key.name == name for key in self.all()):
            raise IrisError(f"There is already a key named {name!r}")
        secret = f"irl_{secrets.token_urlsafe(32)}"
        row = [self.key.tag(f"{role} key", secret), name, role, self.audit.clock.system]
        self.database.execute("INSERT INTO api_keys VALUES (?, ?, ?, ?)", row)
        self.audit.record("key_added", detail=f"{name} ({role})")
        return self._select("WHERE name = ?", name)[0], secret

    def revoke(self, name: str) -> None:
        if not self.database.execute("DELETE FROM api_keys WHERE name = ?", [name]).rowcount:
            raise IrisError(f"There is no key named {name!r}")
        self.audit.record("key_revoked", detail=name)

    def all(self) -> list[ApiKey]:
        return self._select("ORDER BY created")

    def find(self, secret: str) -> ApiKey | None:
        tags = ((self.key.tag(f"{role} key", secret), role) for role in get_args(Role))
        found = (key for tag in tags for key in self._select("WHERE digest = ? AND role = ?", *tag))
        return next(found, None)

    def _select(self, clause: str, *values: object) -> list[ApiKey]:
        rows = self.database.execute(f"SELECT name, role, created FROM api_keys {clause}", values)
        return [ApiKey(name, role, as_text(created)) for name, role, created in rows]

"""The keys that may call the service."""

import secrets
import sqlite3
from dataclasses import dataclass
from typing import Literal, cast, get_args

from irislatch.core.errors import IrisError
from irislatch.core.subject import normalize
from irislatch.store.audit import Audit
from irislatch.store.clock import as_text
from irislatch.store.key import Key
from irislatch.store.tables import table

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
        keys = table(self.database, "api_keys")
        if keys.count_where("name = ?", [name]):
            raise IrisError(f"There is already a key named {name!r}")
        secret = f"irl_{secrets.token_urlsafe(32)}"
        created = self.audit.clock.system
        digest = self._digest(role, secret)
        keys.insert({"digest": digest, "name": name, "role": role, "created": created})
        self.audit.record("key_added", detail=f"{name} ({role})")
        return ApiKey(name, cast(Role, role), as_text(created)), secret

    def revoke(self, name: str) -> None:
        keys = table(self.database, "api_keys")
        if not keys.count_where("name = ?", [name]):
            raise IrisError(f"There is no key named {name!r}")
        keys.delete_where("name = ?", [name])
        self.audit.record("key_revoked", detail=name)

    def all(self) -> list[ApiKey]:
        rows = table(self.database, "api_keys").rows_where(order_by="created")
        return [ApiKey(row["name"], row["role"], as_text(row["created"])) for row in rows]

    def find(self, secret: str) -> ApiKey | None:
        query = "SELECT name, created FROM api_keys WHERE digest = ? AND role = ?"
        for role in get_args(Role):
            if row := self.database.execute(query, [self._digest(role, secret), role]).fetchone():
                return ApiKey(row[0], role, as_text(row[1]))
        return None

    def _digest(self, role: str, secret: str) -> bytes:
        return self.key.tag(f"{role} key", secret)

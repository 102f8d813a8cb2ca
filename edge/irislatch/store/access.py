"""API keys, and the delays that follow failed attempts (NIST SP 800-63B, section 5.2.3)."""

import math
import secrets
import sqlite3
from dataclasses import dataclass
from typing import Literal, get_args

from irislatch.core.errors import IrisError
from irislatch.core.subject import normalize
from irislatch.store.audit import Audit
from irislatch.store.clock import Clock, as_text
from irislatch.store.key import Key

Role = Literal["admin", "verify", "kiosk"]
FREE_FAILURES = 4  # the fifth in a row starts the delays
FIRST_DELAY, LONGEST_DELAY = 30, 900  # seconds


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


@dataclass
class Lockouts:
    """By a tag of the claimed ID, so that one that nobody has behaves like any other."""

    database: sqlite3.Connection
    key: Key
    clock: Clock

    def wait(self, subject: str) -> int:
        """Seconds until the next attempt."""
        failures, failed_at = self._read(subject)
        if failures <= FREE_FAILURES:
            return 0
        delay = min(FIRST_DELAY << min(failures - FREE_FAILURES - 1, 10), LONGEST_DELAY)
        # If the clock went back, the delay starts again rather than lasting for years.
        return max(math.ceil(min(failed_at - self.clock.system, 0) + delay), 0)

    def fail(self, subject: str) -> None:
        row = [self._tag(subject), self._read(subject)[0] + 1, self.clock.system]
        self.database.execute("REPLACE INTO lockouts VALUES (?, ?, ?)", row)

    def clear(self, subject: str) -> None:
        self.database.execute("DELETE FROM lockouts WHERE tag = ?", [self._tag(subject)])

    def follow_clock_back(self) -> None:
        now = self.clock.system
        self.database.execute("UPDATE lockouts SET failed_at = ? WHERE failed_at > ?", [now, now])

    def forget_before(self, moment: float) -> None:
        self.database.execute("DELETE FROM lockouts WHERE failed_at < ?", [moment])

    def _read(self, subject: str) -> tuple[int, float]:
        query = "SELECT failures, failed_at FROM lockouts WHERE tag = ?"
        return self.database.execute(query, [self._tag(subject)]).fetchone() or (0, 0)

    def _tag(self, subject: str) -> bytes:
        return self.key.tag("subject", subject)

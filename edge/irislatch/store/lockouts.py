"""The delays that follow failed attempts (NIST SP 800-63B, section 5.2.3)."""

import math
import sqlite3
from dataclasses import dataclass

from irislatch.core.errors import LockedOut
from irislatch.store.clock import Clock
from irislatch.store.key import Key

FAILURES_TO_LOCK = 5  # in a row
FIRST_DELAY = 30  # seconds
LONGEST_DELAY = 900


@dataclass
class Lockouts:
    """By a tag of the claimed ID, so that one that nobody has behaves like any other.

    They run on the time that the store has seen pass, which no jump of the clock changes.
    """

    database: sqlite3.Connection
    key: Key
    clock: Clock

    def wait(self, subject: str) -> int:
        """Seconds until the next attempt."""
        failures, failed_at = self._read(subject)
        if failures < FAILURES_TO_LOCK:
            return 0
        doublings = failures - FAILURES_TO_LOCK
        delay = min(FIRST_DELAY * 2**doublings, LONGEST_DELAY)
        return max(math.ceil(failed_at + delay - self.clock.seen), 0)

    def require_open(self, subject: str) -> None:
        if seconds := self.wait(subject):
            raise LockedOut(seconds)

    def fail(self, subject: str) -> None:
        row = [self._tag(subject), self._read(subject)[0] + 1, self.clock.seen]
        self.database.execute("REPLACE INTO lockouts VALUES (?, ?, ?)", row)

    def clear(self, subject: str) -> None:
        self.database.execute("DELETE FROM lockouts WHERE tag = ?", [self._tag(subject)])

    def forget_older_than(self, seconds: float) -> None:
        moment = self.clock.seen - seconds
        self.database.execute("DELETE FROM lockouts WHERE failed_at < ?", [moment])

    def _read(self, subject: str) -> tuple[int, float]:
        query = "SELECT failures, failed_at FROM lockouts WHERE tag = ?"
        return self.database.execute(query, [self._tag(subject)]).fetchone() or (0, 0)

    def _tag(self, subject: str) -> bytes:
        return self.key.tag("subject", subject)

"""The time, as far as a store can trust it. A kiosk may wake up in 1970, or years ahead."""

import sqlite3
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

DAY = 86_400
EARLIEST = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()  # a clock before this is unset
LONGEST_GAP = 180 * DAY  # between two uses of a store; past it, the clock may have jumped


@dataclass(frozen=True)
class Clock:
    system: float
    trusted: float | None  # the last reading that followed plausibly from the one before
    latest: float  # the furthest reading since then
    state: Literal["right", "behind", "ahead"]

    @classmethod
    def read(cls, database: sqlite3.Connection) -> "Clock":
        now = time.time()
        trusted, latest = database.execute("SELECT trusted_time, latest_time FROM store").fetchone()
        if now < (EARLIEST if trusted is None else trusted - DAY):
            return cls(now, trusted, latest, "behind")
        if trusted is not None and now > trusted + LONGEST_GAP:
            return cls(now, trusted, max(now, latest), "ahead")
        trusted = max(now, trusted or now)
        return cls(now, trusted, trusted, "right")

    def save(self, database: sqlite3.Connection) -> None:
        database.execute(
            "UPDATE store SET trusted_time = ?, latest_time = ?", [self.trusted, self.latest]
        )

    @property
    def best_guess(self) -> float:
        return self.trusted or self.system

    def has_passed(self, moment: float | None) -> bool:
        return moment is not None and moment <= self.latest


def as_text(moment: float) -> str:
    """ISO 8601, in UTC."""
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="seconds")

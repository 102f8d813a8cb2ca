"""The time, as far as a store can trust it. A kiosk may wake up in 1970, or years ahead."""

import sqlite3
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

DAY = 86_400
EARLIEST = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()  # a clock before this is unset
LONGEST_STEP = 4 * DAY  # between two writes: a long weekend. A longer one may be a jump.
FAR_AHEAD = 30 * DAY


@dataclass
class Clock:
    system: float
    trusted: float  # the date, as counted on from a reading that was believed
    seen: float  # seconds that the store has seen pass; nothing sets it back or forth
    has_jumped_back: bool  # since the last write

    @classmethod
    def read(cls, database: sqlite3.Connection) -> "Clock":
        now = time.time()
        query = "SELECT last_reading, trusted_time, seen_time FROM store"
        last_reading, trusted, seen = database.execute(query).fetchone()
        step = now - last_reading
        believed = step if abs(step) <= LONGEST_STEP else 0
        counted = trusted + believed
        if abs(now - counted) <= LONGEST_STEP:
            counted = max(now, trusted)  # setting the clock back a little revives nobody
        return cls(now, counted, seen + max(believed, 0), has_jumped_back=step < -DAY)

    def save(self, database: sqlite3.Connection) -> None:
        database.execute(
            "UPDATE store SET last_reading = ?, trusted_time = ?, seen_time = ?",
            [self.system, self.trusted, self.seen],
        )

    @property
    def is_newly_set(self) -> bool:
        """The first plausible reading has nothing to be compared with."""
        return self.trusted < EARLIEST <= self.system

    @property
    def state(self) -> Literal["right", "behind", "ahead"]:
        if self.system < max(EARLIEST, self.trusted - LONGEST_STEP):
            return "behind"
        if self.system > self.trusted + FAR_AHEAD and not self.is_newly_set:
            return "ahead"
        return "right"

    @property
    def latest(self) -> float:
        """For the door, which stays shut if either says so."""
        return max(self.system, self.trusted)

    @property
    def earliest(self) -> float:
        """For deleting, which waits until both say so."""
        return min(self.system, self.trusted)

    @property
    def best_guess(self) -> float:
        return self.system if self.state == "right" else self.trusted

    def has_passed(self, moment: float | None) -> bool:
        return moment is not None and moment <= self.latest


def as_text(moment: float) -> str:
    """ISO 8601, in UTC."""
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="seconds")

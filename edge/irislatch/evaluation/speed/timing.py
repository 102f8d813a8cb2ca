"""One row of the results."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

HEADER = ["Median ms", "p99 ms", "Per second", "MB", ""]


@dataclass(frozen=True)
class Timing:
    what: str
    milliseconds: float  # the median call
    p99_ms: float
    per_second: float  # frames, templates or calls
    megabytes: float | None = None  # of a process of its own
    note: str = ""

    @classmethod
    def of(cls, what: str, seconds: Sequence[float], items: int = 1) -> "Timing":
        median, slow = np.quantile(seconds, [0.5, 0.99]).tolist()
        return cls(what, 1000 * median, 1000 * slow, items / median)

    def row(self) -> list[str]:
        return [
            self.what,
            f"{self.milliseconds:,.3f}",
            f"{self.p99_ms:,.3f}",
            f"{self.per_second:,.1f}",
            f"{self.megabytes:,.0f}" if self.megabytes else "",
            self.note,
        ]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start

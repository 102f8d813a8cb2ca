"""The `irislatch` command as a process of its own, with its time and its peak memory."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from irislatch.core.errors import IrisError
from irislatch.core.settings import PREFIX
from irislatch.evaluation.speed.benchmark import Benchmark
from irislatch.evaluation.speed.timing import Timing

IRISLATCH = "from irislatch.cli import main; main()"
# The peak that a parent is told of includes its own, so the child has to say.
REPORT_MEMORY = """
import atexit, sys
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def environment(bench: Benchmark, **settings: object) -> dict[str, str]:
    """Without this device's settings, which may name its real store, camera or door."""
    others = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    ours = (bench.options | settings).items()
    return others | {f"{PREFIX}{name.upper()}": str(value) for name, value in ours}


def run(
    bench: Benchmark,
    *words: object,
    program: str = IRISLATCH,
    exits: Sequence[int] = (0,),
    variables: dict[str, str] | None = None,
) -> Run:
    line = [sys.executable, "-c", REPORT_MEMORY + program, *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(
        line,
        cwd=bench.folder,
        env=environment(bench) | (variables or {}),
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - start
    if done.returncode not in exits:
        message = done.stderr.split("Name:")[0]  # the memory report starts there
        raise IrisError(f"{words} exited with {done.returncode}: {message}")
    peak_kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[-1])
    return Run(seconds, peak_kilobytes * 1024 / 1e6)


def summary(what: str, runs: Sequence[Run]) -> Timing:
    timing = Timing.of(what, [each.seconds for each in runs])
    return replace(timing, megabytes=max(each.megabytes for each in runs))

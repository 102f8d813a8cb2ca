"""Share work among this machine's cores, or a cluster's. The heavy libraries free the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from irislatch.core.errors import IrisError, require_extra

AHEAD = 4  # items for each thread

Item = TypeVar("Item")
Result = TypeVar("Result")
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # like `map`


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Results in order, never far ahead of the reader."""
    threads = threads or core_count()
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from _in_order(pool, threads, work, items)


@contextmanager
def spread_over(scheduler: str | None) -> Iterator[Spread]:
    """The workers of a dask.distributed scheduler; with None, this machine."""
    if scheduler is None:
        yield on_all_cores
        return
    require_extra("cluster", "distributed")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=30)
    except (OSError, ValueError) as error:
        raise IrisError(f"Cannot use the scheduler {scheduler}: {error}") from error
    with client:
        threads = sum(client.nthreads().values())
        yield partial(_in_order, client.get_executor(pure=False), threads)


def _in_order(
    executor: Executor, threads: int, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    running = deque[Future[Result]]()
    try:
        for item in items:
            running.append(executor.submit(work, item))
            if len(running) > AHEAD * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for unwanted in running:
            unwanted.cancel()

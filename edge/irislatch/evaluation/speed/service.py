"""The REST service in a process of its own, over loopback."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from itertools import chain
from typing import Any

import httpx
import psutil

from irislatch.core.errors import IrisError
from irislatch.evaluation.speed.benchmark import SUBJECT, TWELVE_MEGAPIXELS, Benchmark
from irislatch.evaluation.speed.process import environment
from irislatch.evaluation.speed.timing import Timing, seconds_of

CLIENTS = 32


class Client:
    """One connection. http.client takes less of the shared cores than any other."""

    def __init__(self, address: str, key: str) -> None:
        self._connection = HTTPConnection(address, timeout=60)
        self._headers = {"Authorization": f"Bearer {key}"}

    def call(self, method: str, path: str, body: bytes = b"", kind: str = "image/jpeg") -> None:
        self._connection.request(method, path, body, self._headers | {"Content-Type": kind})
        answer = self._connection.getresponse()
        text = answer.read()
        if answer.status != 200 or re.search(rb'"outcome":"(no_match|retry)"', text[:100]):
            raise IrisError(f"The service answered {path} with {text[:200]!r}")


@contextmanager
def server(
    bench: Benchmark, size: int, **settings: object
) -> Iterator[tuple[psutil.Process, Callable[[], Client]]]:
    with bench.verifier(size) as verifier:
        _, key = verifier.admin.add_key("admin")
    with subprocess.Popen(
        [sys.executable, "-m", "irislatch", "serve"],
        cwd=bench.folder,
        env=environment(
            bench, store=bench.store(size), port=0, identify_per_minute=10**6, **settings
        ),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout
            found = re.search(r"http://([\d.:]+):", process.stdout.readline())
            if not found:
                raise IrisError("The service did not start")
            yield psutil.Process(process.pid), partial(Client, found[1], key)
        finally:
            process.terminate()


def service(bench: Benchmark) -> Iterator[Timing]:
    for size in bench.sizes:
        with server(bench, size) as (process, connect):
            yield from _with_the_store(bench, size, connect())
            timing = _with_many_clients(bench, size, connect)
            yield replace(timing, megabytes=process.memory_info().rss / 1e6)
            if size == bench.sizes[0]:
                yield from _with_images_alone(bench, connect())


def _with_the_store(bench: Benchmark, size: int, client: Client) -> Iterator[Timing]:
    probe = bench.probe.read_bytes()
    for method, path, query, body in (
        ("POST", "/v1/verify", f"subject={SUBJECT}", probe),
        ("POST", "/v1/identify", "", probe),
        ("GET", "/v1/subjects", "limit=100", b""),
        ("GET", "/v1/audit", "limit=100", b""),
    ):
        call = partial(client.call, method, f"{path}?{query}", body)
        yield bench.timed(f"{method} {path}, {size:,}", [call])

    image = bench.save_picture("new.jpg", bench.frames[2]).read_bytes()
    enroll = partial(client.call, "POST", "/v1/enroll?subject=new", image)
    erase = partial(client.call, "DELETE", "/v1/subjects/new")
    enrolling = []
    erasing = []
    for _ in bench.frames:
        enrolling.append(seconds_of(enroll))
        erasing.append(seconds_of(erase))
    yield Timing.of(f"POST /v1/enroll, {size:,}", enrolling)
    yield Timing.of(f"DELETE /v1/subjects, {size:,}", erasing)


def _with_many_clients(bench: Benchmark, size: int, connect: Callable[[], Client]) -> Timing:
    request = "POST", f"/v1/verify?subject={SUBJECT}", bench.probe.read_bytes()
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        calls = [partial(connect().call, *request) for _ in range(CLIENTS)]
        by_client = pool.map(lambda call: bench.times([call]), calls)
        times = list(chain.from_iterable(by_client))
    rate = (len(times) + CLIENTS) / (time.perf_counter() - start)  # each began with an untimed call
    timing = Timing.of(f"POST /v1/verify, {size:,}, {CLIENTS} clients", times)
    return replace(timing, per_second=rate)


def _with_images_alone(bench: Benchmark, client: Client) -> Iterator[Timing]:
    probe = bench.probe.read_bytes()
    large = bench.enlarged_probe(TWELVE_MEGAPIXELS).read_bytes()
    form = httpx.Request("POST", "/", files={"first": probe, "second": probe})
    calls: dict[str, tuple[Any, ...]] = {
        "POST /v1/verify, 12 megapixels": ("POST", f"/v1/verify?subject={SUBJECT}", large),
        "POST /v1/quality": ("POST", "/v1/quality", probe),
        "POST /v1/compare": ("POST", "/v1/compare", form.read(), form.headers["content-type"]),
        "beside: GET /health": ("GET", "/health"),
    }
    for what, request in calls.items():
        yield bench.timed(what, [partial(client.call, *request)])

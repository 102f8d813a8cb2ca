"""Timings of whole commands, of the REST service and of the camera."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path

import psutil

from irislatch.bench.speed.rig import SUBJECT, Rig, Timing, seconds_of
from irislatch.capture import demo
from irislatch.capture.camera import Camera
from irislatch.capture.sources import open_source
from irislatch.errors import IrisError
from irislatch.kiosk.attempt import decide_live
from irislatch.kiosk.scout import Glimpse, Scout
from irislatch.settings import PREFIX
from irislatch.verifier import Verifier

CLIENTS = 32
COMMAND = [sys.executable, "-m", "irislatch"]
Post = Callable[[str], None]


def commands(rig: Rig) -> Iterator[Timing]:
    store = ["--store", str(rig.store(rig.sizes[0]))]
    lines = {
        "irislatch verify": [*COMMAND, "verify", SUBJECT, str(rig.probe), *store],
        "  beside: import numpy, cv2, onnxruntime": [
            sys.executable,
            "-c",
            "import numpy, cv2, onnxruntime",
        ],
        "irislatch identify": [*COMMAND, "identify", str(rig.probe), *store],
        "irislatch --help": [*COMMAND, "--help"],
    }
    for what, line in lines.items():
        yield rig.timed(
            what, [partial(subprocess.check_output, line, cwd=rig.folder, env=_environment(rig))]
        )


def service(rig: Rig) -> Iterator[Timing]:
    verify = f"/v1/verify?subject={SUBJECT}"
    for size in rig.sizes:
        with _server(rig, rig.store(size)) as (process, connect):
            post = connect()
            yield rig.timed(f"POST /v1/verify, {size:,}", [partial(post, verify)])
            yield rig.timed(f"POST /v1/identify, {size:,}", [partial(post, "/v1/identify")])

            before, start = process.memory_info().rss / 1e6, time.perf_counter()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = pool.map(
                    rig.times, [[partial(connect(), verify)] for _ in range(CLIENTS)]
                )
                times = [each for client in clients for each in client]
            rate = (len(times) + CLIENTS) / (time.perf_counter() - start)
            after = process.memory_info().rss / 1e6
            note = f"{before:.0f} MB, and {after:.0f} after {len(times):,} calls"
            alone = Timing.of(f"POST /v1/verify, {size:,}, {CLIENTS} clients", times)
            yield Timing(alone.what, alone.milliseconds, alone.p99_ms, rate, note)


def camera(rig: Rig) -> Iterator[Timing]:
    scout = Scout(expected_eyes=1)
    with closing(open_source("demo").frames()) as frames:
        visit = list(islice(frames, demo.VISIT_SECONDS * demo.FRAME_RATE))
    yield Timing.of(
        "camera, judging a frame", [seconds_of(partial(scout.look, f, rig.encoder)) for f in visit]
    )
    with rig.verifier(rig.sizes[0]) as verifier:
        verifier.warm_up()
        for who, spec in (("a match", "demo:1"), ("a stranger", "demo:4")):
            times = [_time_to_decide(verifier, spec) for _ in range(max(round(rig.seconds), 1))]
            yield Timing.of(f"camera, first good frame to decision, {who}", times)


def _time_to_decide(verifier: Verifier, spec: str) -> float:
    scout, good = Scout(expected_eyes=1), list[float]()

    def glimpses(live: Camera) -> Iterator[Glimpse]:
        moment = 0.0
        while frame := live.frame_after(moment, timeout=5):
            moment, glimpse = frame.taken, scout.look(frame, verifier.encoder)
            good.extend([moment] * (not glimpse.flaw))
            yield glimpse

    with closing(Camera(open_source(spec))) as live:
        decide_live(verifier.desk, glimpses(live), None, expected_eyes=1)
        return time.monotonic() - good[0]


@contextmanager
def _server(rig: Rig, store: Path) -> Iterator[tuple[psutil.Process, Callable[[], Post]]]:
    with Verifier(store) as verifier, verifier.admin.writing() as records:
        headers = {"Authorization": f"Bearer {records.api_keys.add('verify')[1]}"}
    line, body = [*COMMAND, "serve", "--port", "0", "--store", str(store)], rig.probe.read_bytes()
    settings = _environment(rig) | {f"{PREFIX}IDENTIFY_PER_MINUTE": "1000000"}

    def post(connection: HTTPConnection, path: str) -> None:
        connection.request("POST", path, body, headers)
        if (answer := json.load(connection.getresponse())).get("outcome") != "match":
            raise IrisError(f"The service answered {answer}")

    with subprocess.Popen(
        line, cwd=rig.folder, env=settings, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            if not (found := re.search(r"http://([\d.:]+):", server.stdout.readline())):
                raise IrisError("The service did not start")
            yield (
                psutil.Process(server.pid),
                lambda: partial(post, HTTPConnection(found[1], timeout=60)),
            )
        finally:
            server.terminate()


def _environment(rig: Rig) -> dict[str, str]:
    """Without this device's settings, which may name its real store, camera or door."""
    others = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
    return others | {f"{PREFIX}BACKEND": rig.backend, f"{PREFIX}PRECISION": rig.precision}

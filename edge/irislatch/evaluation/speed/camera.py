"""The kiosk, with the demo camera."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice

from irislatch.camera import demo
from irislatch.camera.sources import open_source
from irislatch.core.settings import Settings
from irislatch.evaluation.speed.benchmark import Benchmark
from irislatch.evaluation.speed.service import server
from irislatch.evaluation.speed.timing import Timing, seconds_of
from irislatch.identity.verifier import Verifier
from irislatch.kiosk.kiosk import Kiosk
from irislatch.kiosk.signs_of_life import SignsOfLife
from irislatch.kiosk.tracker import EyeTracker


def camera(bench: Benchmark) -> Iterator[Timing]:
    tracker = EyeTracker(expected_eyes=1)
    with closing(open_source("demo").frames()) as frames:
        one_visit = list(islice(frames, demo.VISIT_SECONDS * demo.FRAME_RATE))
    signs = SignsOfLife(bench.encoder)
    judging = []
    watching = []
    for frame in one_visit:
        track = partial(tracker.track, frame, bench.encoder)
        judging.append(seconds_of(track))
        if not (tracked := track()).flaw:  # the tracker remembers this frame
            watching.append(seconds_of(partial(signs.watch, tracked)))
    yield Timing.of("camera, judging a frame", judging)
    yield Timing.of("camera, watching a frame for a sign of life", watching)
    with bench.verifier(bench.sizes[0]) as verifier:
        verifier.warm_up()
        for who, spec in (("a match", "demo:1"), ("a stranger", "demo:4")):
            attempts = max(round(bench.seconds), 1)
            times = [_time_to_decide(verifier, spec) for _ in range(attempts)]
            yield Timing.of(f"camera, first good frame to decision, {who}", times)
    with server(bench, bench.sizes[0], camera="demo") as (_, connect):
        view = partial(connect().call, "GET", "/v1/kiosk/view")
        yield bench.timed("GET /v1/kiosk/view", [view])


def _time_to_decide(verifier: Verifier, spec: str) -> float:
    """The kiosk's preview runs beside the attempt, and sees when the first good frame came."""
    settings = Settings(camera=spec)
    with Kiosk(verifier, settings, realtime=True) as kiosk, ThreadPoolExecutor(1) as preview:
        first_good = preview.submit(_first_good_frame, kiosk)
        kiosk.decide(verifier, None)
        return time.monotonic() - first_good.result()


def _first_good_frame(kiosk: Kiosk) -> float:
    moment = 0.0
    while tracked := kiosk.frame_after(moment, timeout=5):
        moment = tracked.frame.taken
        if not tracked.flaw:
            break
    return moment

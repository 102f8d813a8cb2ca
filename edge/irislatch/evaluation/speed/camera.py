"""The kiosk, with the demo camera."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice

from irislatch.camera import demo
from irislatch.camera.reader import Camera
from irislatch.camera.sources import open_source
from irislatch.evaluation.speed.rig import Rig
from irislatch.evaluation.speed.service import server
from irislatch.evaluation.speed.timing import Timing, seconds_of
from irislatch.identity.verifier import Verifier
from irislatch.kiosk.attempt import decide_live
from irislatch.kiosk.tracker import Glimpse, Scout


def camera(rig: Rig) -> Iterator[Timing]:
    scout = Scout(expected_eyes=1)
    with closing(open_source("demo").frames()) as frames:
        visit = list(islice(frames, demo.VISIT_SECONDS * demo.FRAME_RATE))
    times = [seconds_of(partial(scout.look, frame, rig.encoder)) for frame in visit]
    yield Timing.of("camera, judging a frame", times)
    with rig.verifier(rig.sizes[0]) as verifier:
        verifier.warm_up()
        for who, spec in (("a match", "demo:1"), ("a stranger", "demo:4")):
            times = [_time_to_decide(verifier, spec) for _ in range(max(round(rig.seconds), 1))]
            yield Timing.of(f"camera, first good frame to decision, {who}", times)
    with server(rig, rig.sizes[0], camera="demo") as (_, connect):
        yield rig.timed("GET /v1/kiosk/view", [partial(connect().call, "GET", "/v1/kiosk/view")])


def _time_to_decide(verifier: Verifier, spec: str) -> float:
    scout, good = Scout(expected_eyes=1), list[float]()

    def glimpses(live: Camera) -> Iterator[Glimpse]:
        moment = 0.0
        while frame := live.frame_after(moment, timeout=5):
            moment, glimpse = frame.taken, scout.look(frame, verifier.encoder)
            if not glimpse.flaw:
                good.append(moment)
            yield glimpse

    with closing(Camera(open_source(spec))) as live:
        decide_live(verifier.desk, glimpses(live), None)
        return time.monotonic() - good[0]

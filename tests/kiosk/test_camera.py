import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest

from helpers.cameras import Webcam, living, streaming, until, write_film
from helpers.serving import SECRET, door, running
from irislatch import Decision, IrisError, Verifier
from irislatch.camera import reader
from irislatch.camera.sources import open_source
from irislatch.core.settings import Settings
from irislatch.kiosk import kiosk as kiosks
from irislatch.kiosk.frames import CHANCES
from irislatch.kiosk.kiosk import Kiosk
from irislatch.kiosk.webhook import Webhook
from irislatch.vision.images import read_gray

NOBODY, BLACK = np.full((480, 640), 90, np.uint8), np.zeros((480, 640), np.uint8)


@pytest.fixture
def film(tmp_path):
    return partial(write_film, tmp_path)


@pytest.fixture
def live(verifier, webcam, eye, monkeypatch):
    monkeypatch.setattr(kiosks, "WAIT_SECONDS", 2)
    monkeypatch.setattr(reader, "STALL_SECONDS", 1)
    verifier.enroll("s-1", eye(1))
    verifier.warm_up()
    with Kiosk(verifier, Settings(camera="0")) as kiosk:
        yield kiosk


def answer(result):
    return json.loads(result.out)


def face(right, left):
    """Both eyes in one frame, as the camera sees them."""
    return np.hstack([read_gray(right), read_gray(left)])


def test_enroll_verify_and_identify_at_the_demo_camera(cli, encoder):
    assert answer(cli("enroll", "s-1", "--camera", "demo", "--json"))["added"] == 3
    found = answer(cli("verify", "s-1", "--camera", "demo", "--json"))
    assert (found["outcome"], found["threshold"]) == (
        "match",
        encoder.threshold(1e-6 / 3 / CHANCES),
    )
    assert cli("identify", "--camera", "demo:4").code == 1
    events = [entry["event"] for entry in answer(cli("audit", "--json"))]
    assert events[:3] == ["identify", "verify", "enroll"]


def test_a_video_with_a_strobing_light(cli, eye, tmp_path):
    video = cv2.VideoWriter(
        str(tmp_path / "door.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 25, (640, 480), False
    )
    for picture in [NOBODY, eye(1, openness=0), eye(1, blur=9), *living(eye(1, 1))]:
        video.write(read_gray(picture))
        video.write(BLACK)
    video.release()
    cli("enroll", "s-1", eye(1))
    assert cli("verify", "s-1", "--camera", "door.avi").code == 0
    (seen,) = answer(cli("cameras", "--camera", "door.avi", "--json"))
    assert (seen["size"], seen["frames_per_second"]) == ("640x480", 25)


def test_an_attempt_ends_when_the_person_leaves(cli, eye, film):
    cli("enroll", "s-1", eye(1))
    folder = film(*living(eye(2)), *[NOBODY] * 30, *living(eye(1, 1)))
    assert cli("verify", "s-1", "--camera", folder).code == 1
    folder = film(eye(1, blur=9), *[NOBODY] * 5, *living(eye(1, 1)))
    assert cli("verify", "s-1", "--camera", folder).code == 0
    blurred = answer(
        cli("verify", "s-1", "--camera", film(eye(1, blur=6), *[NOBODY] * 30), "--json")
    )
    assert (blurred["outcome"], blurred["reason"]) == ("retry", "blurred")
    assert answer(cli("identify", "--camera", film(NOBODY), "--json"))["reason"] == "no_eye"


def test_an_attempt_never_compares_more_frames_than_it_paid_for(verifier, eye, film, monkeypatch):
    verifier.enroll("s-1", eye(1))
    looks = []
    monkeypatch.setattr(
        Verifier,
        "_try_out",
        lambda *_: looks.append(1) or Decision.of(0.31, 0.3),
    )
    with Kiosk(verifier, Settings(camera=str(film(*living(eye(2)) * 9)))) as kiosk:
        assert kiosk.decide(verifier, "s-1").decision.outcome == "no_match"
    assert len(looks) == CHANCES


def test_both_eyes_in_one_frame(cli, eye, film, monkeypatch):
    def small(identity, take=0, **changes):
        return eye(identity, take, size=(590, 300), radius=55, blur=0.6, **changes)

    monkeypatch.setenv("IRISLATCH_CAMERA_EYES", "2")
    folder = film(*living(face(small(1), small(2))) * 4)
    assert answer(cli("enroll", "s-1", "--camera", folder, "--json"))["eye"] == "both"
    assert "the right eye of" in cli("enroll", "s-1", small(1, 1), "--eye", "left").err
    winking = film(*living(face(small(1, 1), small(2, openness=0))) * 4)
    found = answer(cli("verify", "s-1", "--camera", winking, "--json"))
    assert (found["outcome"], found["missing_eye"]) == ("match", "left")
    partial = cli("enroll", "s-2", "--camera", winking, "--store", "other.db")
    assert (partial.code, "Retry the left eye" in partial.out) == (3, True)


def test_a_buffered_frame_of_the_last_person_admits_nobody(live, verifier, webcam, eye):
    webcam.show(eye(1, 1))
    assert live.decide(verifier, "s-1").decision
    webcam.show(eye(2))
    assert live.decide(verifier, "s-1").decision.outcome == "no_match"
    webcam.show(None)
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(live.decide, verifier, "s-1")
        webcam.buffered.extend([read_gray(eye(1, 1))] * 60)
        assert attempt.result().decision.reason == "no_eye"


@pytest.mark.parametrize(("fault", "state"), [("is_plugged", False), ("is_frozen", True)])
def test_a_failed_camera_is_reported_and_recovers(live, verifier, webcam, eye, fault, state):
    webcam.show(eye(1, 1))
    assert live.decide(verifier, "s-1").decision
    setattr(webcam, fault, state)
    with pytest.raises(IrisError, match="camera 0"):
        live.decide(verifier, "s-1")
    setattr(webcam, fault, not state)
    until(lambda: not live.fault)
    assert live.decide(verifier, "s-1").decision


def test_a_stream_gives_only_fresh_frames_and_comes_back(verifier, eye, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    verifier.enroll("s-1", eye(1))
    (webcam := Webcam()).show(eye(1, 1))
    with streaming(webcam) as url, Kiosk(verifier, Settings(camera=url)) as kiosk:
        until(lambda: kiosk.frame_after(0))
        assert kiosk.decide(verifier, "s-1").decision
        webcam.show(eye(2))
        assert kiosk.decide(verifier, "s-1").decision.outcome == "no_match"
        webcam.is_plugged = False
        until(lambda: kiosk.fault)
        webcam.is_plugged = True
        webcam.show(eye(1, 1))
        until(lambda: not kiosk.fault)
        assert kiosk.decide(verifier, "s-1").decision


def test_one_visit_is_one_attempt(live, verifier, webcam, eye):
    webcam.show(eye(1, 1))
    assert live.decide(verifier, None, automatic=True).decision
    time.sleep(1.2)  # with nobody asking for frames
    assert live.decide(verifier, None, automatic=True).decision.reason == "no_eye"
    webcam.show(None)
    until(lambda: (tracked := live.frame_after(0)) and tracked.visit is None)
    webcam.show(eye(1, 1))
    assert live.decide(verifier, None, automatic=True).decision
    assert [entry.event for entry in verifier.admin.audit()].count("identify") == 2


def test_a_kiosk_that_stops_does_not_blame_the_visitor(live, verifier, webcam, eye):
    webcam.show(eye(2, blur=9))
    with ThreadPoolExecutor() as pool:
        enrollment = pool.submit(verifier.enroll, "s-2", live.attempt())
        until(lambda: (tracked := live.frame_after(0)) and tracked.visit)
        live.close()
        with pytest.raises(IrisError, match="stopping"):
            enrollment.result()


def test_only_a_match_at_a_live_camera_opens_the_door(store, webcam, eye):
    with door() as opened, running(store, camera="0", **opened.settings) as service:
        webcam.show(eye(1))
        assert service.admin.post("/v1/enroll?subject=Zoë&camera=true").json()["added"] == 3
        assert (
            service.verify.post("/v1/identify", content=eye(1).read_bytes()).json()["door"] is None
        )
        assert service.verify.post("/v1/verify?subject=other&camera=true").json()["door"] is None
        assert service.verify.post("/v1/verify?subject=Zoë&camera=true").json()["door"] == "opened"
    (call,) = opened.calls
    signature = hmac.new(SECRET.encode(), call.body, "sha256").hexdigest()
    assert (call.headers["X-Irislatch-Signature"], call.event["subject"]) == (
        f"sha256={signature}",
        "Zoë",
    )
    assert call.event["expires"] < time.time() + 2


@pytest.mark.parametrize(
    ("asked", "status", "result"),
    [(False, 200, None), (True, 200, "opened"), (True, 500, "failed"), (True, 307, "failed")],
)
def test_a_recording_calls_the_door_only_if_asked_and_once(
    verifier, eye, film, asked, status, result
):
    verifier.enroll("s-1", eye(1))
    with door(status) as opened:
        settings = Settings(
            camera=str(film(*living(eye(1, 1)))), webhook_from_recordings=asked, **opened.settings
        )
        with Kiosk(verifier, settings) as kiosk:
            assert kiosk.decide(verifier, None).door == result
    assert (verifier.admin.audit()[0].event == "door") == (result == "failed")
    assert len(opened.calls) == asked


def test_a_late_match_is_not_sent():
    with door() as opened:
        assert not Webhook(opened.settings["webhook_url"], b"secret").call(
            Decision("match"), time.monotonic() - 2
        )
    assert opened.calls == []


def test_sources_say_what_is_wrong_and_hide_passwords(tmp_path):
    assert open_source("rtsp://me:p@ss@127.0.0.1/eye?token=1").name == "rtsp://127.0.0.1/eye"
    (tmp_path / "notes.avi").write_text("no video")
    for spec, cause in (
        (tmp_path, "No images in"),
        (tmp_path / "x", "no camera"),
        (tmp_path / "notes.avi", "Cannot open"),
    ):
        with pytest.raises(IrisError, match=cause):
            next(open_source(str(spec)).frames())

"""Taking turns at the camera, and what a frame may wait for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.cameras import until
from irislatch.core import subject as subjects
from irislatch.core.errors import CameraBusy, LockedOut
from irislatch.core.settings import Settings
from irislatch.kiosk.kiosk import Kiosk
from irislatch.kiosk.turns import State, Turns


def is_refused(turn):
    try:
        with turn():
            return False
    except CameraBusy:
        return True


def test_an_automatic_attempt_hands_over_to_one_request_only():
    turns = Turns()

    def request():
        with turns.requested():
            return turns.state, is_refused(turns.automatic), is_refused(turns.requested)

    with ThreadPoolExecutor() as pool:
        with turns.automatic():
            assert is_refused(turns.automatic)
            waiting = pool.submit(request)
            until(lambda: turns.state is State.HANDING_OVER)
            assert is_refused(turns.requested)
            assert not waiting.done()
        assert waiting.result() == (State.REQUESTED, True, True)
    assert turns.state is State.FREE


@pytest.mark.parametrize("kind", ["automatic", "requested"])
def test_an_error_frees_the_camera(kind):
    turns = Turns()
    with pytest.raises(ZeroDivisionError), getattr(turns, kind)():
        _ = 1 / 0
    assert turns.state is State.FREE


def test_frames_are_tracked_and_compared_during_a_long_write(verifier, webcam, eye):
    verifier.enroll("s-1", eye(1))
    webcam.show(eye(1, 1))
    with Kiosk(verifier, Settings(camera="0")) as kiosk, ThreadPoolExecutor() as pool:
        attempt = kiosk.attempt()
        with verifier.store.writing("test"):
            decided = pool.submit(verifier.verify, "s-1", attempt)
            until(lambda: attempt.seen_at and kiosk.frame_after(0).visit)
            assert not decided.done()  # only the record waits
        assert decided.result()


def test_an_id_is_normalized_once_at_the_camera(verifier, webcam, eye, monkeypatch):
    verifier.enroll("s-1", eye(1))
    webcam.show(eye(2))
    seen, real = [], subjects.unicodedata.normalize
    monkeypatch.setattr(subjects.unicodedata, "normalize", lambda *a: seen.append(a) or real(*a))
    with Kiosk(verifier, Settings(camera="0")) as kiosk:
        assert kiosk.decide(verifier.serving("door"), " s-1").decision.subject == "s-1"
    assert seen == [("NFC", "s-1")]


def test_a_locked_id_is_refused_and_logged_before_anyone_comes(verifier, webcam, eye):
    verifier.enroll("s-1", eye(1))
    door = verifier.serving("door")
    for _ in range(5):
        door.verify("s-1", eye(2))
    with Kiosk(verifier, Settings(camera="0")) as kiosk, pytest.raises(LockedOut):
        kiosk.decide(door, "s-1")
    (entry,) = verifier.admin.audit(limit=1)
    assert (entry.subject, entry.outcome) == ("s-1", "locked")

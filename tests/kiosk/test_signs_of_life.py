import cv2
import numpy as np
import pytest

from helpers.cameras import living, playing
from helpers.held_pictures import MOVES, held_up
from irislatch import CaptureRejected, IrisError, Verifier
from irislatch.core.errors import CameraError
from irislatch.synthetic.eyes import Shot, as_print, render_eye
from irislatch.vision.images import read_gray

SMALL = {"size": (590, 300), "radius": 55, "blur": 0.6}


@pytest.fixture
def verifier(verifier, eye):
    verifier.enroll("s-1", eye(1))
    return verifier


def answer(verifier, pictures, **settings):
    decision = playing(verifier, pictures, **settings).decide(verifier, "s-1").decision
    return decision.reason or decision.outcome


def test_a_pupil_that_changes_is_a_sign(verifier, eye):
    assert answer(verifier, [eye(1, dilation=0.36 + 0.004 * n) for n in range(6)]) == "match"


def test_a_blink_is_a_sign_when_the_pupil_cannot_move(verifier, eye):
    blink = [
        eye(1, openness=each) for each in (0.85, 0.85, 0.4, 0, 0.3, 0.5, 0.62, 0.72, 0.8, 0.85)
    ]
    assert answer(verifier, blink) == "match"


def test_a_look_aside_is_a_sign_when_pupil_and_lids_are_still(verifier):
    open_eye = render_eye(1, Shot(openness=1.6, lashes=0, glints=0))
    face = render_eye(1, Shot(openness=0.75))
    opening = render_eye(1, Shot(openness=0.75, dilation=0.01, lashes=0, glints=0)).visible
    between_lids = cv2.dilate(np.uint8(opening), np.ones((1, 61), np.uint8)) > 0
    eyeballs = [np.roll(open_eye.image, shift, 1) for shift in range(-24, 25, 8)]
    frames = [np.where(between_lids, eyeball, face.image) for eyeball in eyeballs]
    assert answer(verifier, frames) == "match"


@pytest.mark.parametrize("moves", [*([each] for each in MOVES), MOVES], ids="+".join)
def test_a_perfect_picture_never_passes(verifier, moves):
    picture, boundaries, _ = render_eye(1)
    rng = np.random.default_rng(1)
    frames = held_up(picture, boundaries.iris, moves, rng, seconds=3, rate=12)
    assert answer(verifier, frames, rate=12) == "not_live"
    assert verifier.admin.audit()[0].detail == "not_live"


@pytest.mark.parametrize("gray", [30, 90, 170])
def test_a_blank_card_is_no_lid_even_in_a_noisy_camera(verifier, gray):
    picture, (_, iris), _ = render_eye(1)
    rng = np.random.default_rng(0)
    rows = np.arange(len(picture))[:, None]
    edges = iris.y + iris.radius * (2 * np.sin(np.arange(45) / 10) ** 2 - 1.5)
    covered = (np.where(rows < edge, gray, picture) for edge in edges)
    frames = (np.uint8((each + rng.normal(0, 2, each.shape)).clip(0, 255)) for each in covered)
    assert answer(verifier, frames) == "not_live"


def test_a_camera_that_fails_before_a_sign_accuses_nobody(verifier, eye):
    def frames():
        yield from [eye(1)] * 10
        raise CameraError("unplugged")

    with pytest.raises(CameraError):
        answer(verifier, frames())
    assert verifier.admin.audit()[0].event == "enroll"


@pytest.mark.parametrize("value", [None, 0, "", "false"])
def test_only_false_turns_liveness_off(store, value):
    with pytest.raises(IrisError, match="True or False"):
        Verifier(store, liveness=value)


def test_doctor_objects_to_a_door_without_liveness(cli, webcam, monkeypatch):
    door = {"WEBHOOK_URL": "http://127.0.0.1:1/", "WEBHOOK_SECRET": "sixteen characters"}
    for name, value in (door | {"CAMERA": "0", "LIVENESS": "false"}).items():
        monkeypatch.setenv(f"IRISLATCH_{name}", value)
    result = cli("doctor")
    assert (result.code, "Liveness is off" in result.out) == (2, True)


def test_a_picture_learns_nothing_of_whether_it_matches(verifier, eye):
    assert answer(verifier, [eye(2)] * 20) == answer(verifier, [eye(1)] * 20) == "not_live"


@pytest.mark.parametrize("live_frames", [1, 2])
def test_another_eye_cannot_lend_a_picture_its_life(verifier, eye, live_frames):
    stranger, picture = living(eye(2)), [eye(1, 1)] * 10
    assert answer(verifier, picture + stranger + picture) == "not_live"
    assert answer(verifier, stranger[:live_frames] + picture + stranger) == "not_live"
    assert answer(verifier, stranger + picture) == "no_match"


@pytest.mark.parametrize("other", [{"dilation": 0.38}, {"dilation": 0.45}, {"openness": 0.6}])
def test_swapping_two_pictures_is_no_sign(verifier, eye, other):
    assert answer(verifier, ([eye(1)] * 3 + [eye(1, **other)] * 3) * 3) == "not_live"


def test_a_live_eye_beside_a_picture_does_not_vouch_for_it(verifier, eye):
    picture = read_gray(eye(1, **SMALL))
    frames = [np.hstack([picture, each]) for each in living(eye(2, **SMALL)) * 2]
    assert answer(verifier, frames, camera_eyes=2) == "no_match"
    frames = [np.hstack([each, read_gray(eye(2, **SMALL))]) for each in living(picture) * 2]
    assert answer(verifier, frames, camera_eyes=2) == "match"


def test_an_enrollment_needs_a_sign_too(verifier, eye):
    with pytest.raises(CaptureRejected, match="not live"):
        verifier.enroll("s-2", playing(verifier, [eye(2)] * 40).attempt())
    assert [each.subject for each in verifier.subjects()] == ["s-1"]
    late = [eye(2)] * 40 + living(eye(2))
    assert verifier.enroll("s-2", playing(verifier, late).attempt()).added


def test_a_print_is_refused_without_waiting(verifier, eye):
    frames = iter([as_print(read_gray(eye(1)))] * 100)
    assert answer(verifier, frames) == "not_live"
    assert len(list(frames)) > 80


def test_a_blink_is_asked_for_only_when_no_sign_comes(verifier, eye):
    asked = []

    def frames():
        for picture in [eye(1)] * 40 + living(eye(1)):
            asked.append(kiosk.asks_for_blink)
            yield picture

    kiosk = playing(verifier, frames())
    assert kiosk.decide(verifier, "s-1").decision
    assert (any(asked[:30]), all(asked[33:]), kiosk.asks_for_blink) == (False, True, False)


def test_without_liveness_a_still_picture_passes(store, verifier, eye):
    with Verifier(store, liveness=False) as trusting:
        assert answer(trusting, [eye(1, 1)]) == "match"

import cv2
import numpy as np
import pytest

from helpers.cameras import living, write_film
from helpers.image_files import LEFT, record_2011
from irislatch import CaptureRejected
from irislatch.camera.sources import Frame
from irislatch.core.settings import Settings
from irislatch.datasets.manifest import Sample
from irislatch.kiosk.kiosk import Kiosk
from irislatch.kiosk.tracker import EyeTracker
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.locate import GLANCE_SIZE, locate
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.sides import find_eyes, find_labeled_eye

RADIUS = 55
RIGHT_EYE, LEFT_EYE = 1, 2
UNCLEAR = "Left and right cannot be told"


def picture(identity, width=6.0, height=4.0, **changes):
    """Its size is in iris radii."""
    size = round(width * RADIUS), round(height * RADIUS)
    return render_eye(identity, Shot(**{"size": size, "radius": RADIUS} | changes)).image


def pair(spacing=6.0, shut=None):
    sides = {"right": RIGHT_EYE, "left": LEFT_EYE}
    return np.hstack(
        [picture(eye, spacing, openness=0.85 * (side != shut)) for side, eye in sides.items()]
    )


def off_to_one_side():
    """A face's worth of frame with the open eye in the middle: the other could be either way."""
    return np.hstack([picture(3, 10, openness=0), picture(1, 10), picture(3, 10, openness=0)])


def crowd(count):
    return np.hstack([picture(identity) for identity in range(1, count + 1)])


def places(encoder, image, near=None):
    eyes = find_eyes(Pyramid(image), encoder.networks.locator, GLANCE_SIZE, near)
    return {side: sighting.boundaries.iris.x / RADIUS for side, sighting in eyes.items()}


def looks(encoder, search, image):
    def counted(view):
        sizes.append(len(view))
        return encoder.networks.locator(view)

    sizes = []
    search(Pyramid(image), counted, GLANCE_SIZE)
    return len(sizes)


@pytest.mark.parametrize("spacing", [2.6, 3, 4.5, 6, 9, 10.7, 13, 20])
def test_both_eyes_are_found_at_any_spacing(encoder, spacing):
    image = pair(spacing)
    truth = pytest.approx({"right": spacing / 2, "left": 1.5 * spacing}, abs=0.1)
    assert places(encoder, image) == truth
    for last in find_eyes(Pyramid(image), encoder.networks.locator, GLANCE_SIZE).values():
        assert places(encoder, image, near=last.boundaries) == truth


@pytest.mark.parametrize("border", [0, 128, 255])
def test_gaps_borders_heights_and_exposure_do_not_matter(encoder, border):
    image = np.full((9 * RADIUS, 16 * RADIUS), border, np.uint8)
    image[RADIUS : 5 * RADIUS, RADIUS : 7 * RADIUS] = picture(RIGHT_EYE)
    image[3 * RADIUS : 7 * RADIUS, 9 * RADIUS : 15 * RADIUS] = picture(LEFT_EYE) // 2
    assert places(encoder, image) == pytest.approx({"right": 4, "left": 12}, abs=0.1)


def test_two_upright_crops_in_an_ordinary_frame_are_two_eyes(encoder):
    image = np.hstack([picture(RIGHT_EYE, 3, 4.5), picture(LEFT_EYE, 3, 4.5)])
    assert places(encoder, image) == pytest.approx({"right": 1.5, "left": 4.5}, abs=0.1)


@pytest.mark.parametrize("size", [(640, 480), (320, 240)])
@pytest.mark.parametrize("aside", [0, 0.12, -0.25])
def test_an_ordinary_frame_costs_no_further_look(encoder, size, aside):
    shot = Shot(size=size, radius=0.15 * size[0], offset=(aside * size[0], 0))
    image = render_eye(1, shot).image
    assert looks(encoder, find_eyes, image) == looks(encoder, locate, image)


def test_twelve_megapixels_cost_one_row_of_looks(encoder):
    image = np.pad(picture(1), ((300, 2480), (300, 3370)), "edge")
    assert looks(encoder, find_eyes, image) <= looks(encoder, locate, image) + 10


@pytest.mark.parametrize("spacing", [6, 10.7])
@pytest.mark.parametrize(("shut", "seen"), [("left", "right"), ("right", "left")])
def test_an_open_eye_beside_a_shut_one_keeps_its_own_side(verifier, spacing, shut, seen):
    image = pair(spacing, shut)
    with pytest.raises(CaptureRejected, match="no eye"):
        verifier.enroll("s-1", image, shut)
    done = verifier.enroll("s-1", image)
    assert (done.eye, [(each.eye, each.reason) for each in done.refused]) == (
        seen,
        [(shut, "no_eye")],
    )
    decision = verifier.verify("s-1", image)
    assert (decision.outcome, decision.missing_eye) == ("match", shut)


SPOILED = {
    "blurred": lambda half: cv2.GaussianBlur(half, (0, 0), 0.3 * RADIUS),
    "under a dark patch": lambda half: cv2.ellipse(half, (165, 110), (90, 66), 0, 0, 360, 40, -1),
    "under a light patch": lambda half: cv2.rectangle(half, (40, 0), (290, 220), 200, -1),
}


@pytest.mark.parametrize("how", SPOILED)
def test_an_open_eye_never_stands_in_for_a_hidden_one(verifier, how):
    image = np.hstack([picture(RIGHT_EYE), SPOILED[how](picture(LEFT_EYE))])
    with pytest.raises(CaptureRejected):
        verifier.enroll("s-1", image, "left")
    verifier.enroll("s-1", picture(RIGHT_EYE, seed=1), "right")
    assert verifier.identify(image).subject == "s-1"


NO_SIDES = {
    "the other could be on either side": off_to_one_side,
    "tight crops": lambda: np.hstack([picture(1, 3, 2.6), picture(2, 3, 2.6, openness=0)]),
    "a whole face": lambda: np.pad(pair(10.7, shut="left"), ((330, 330), (0, 0)), "linear_ramp"),
    "three eyes": lambda: crowd(3),
    "three between black bars": lambda: np.pad(
        np.hstack([picture(identity, 3, 2.6) for identity in (2, 1, 3)]), ((115, 115), (0, 0))
    ),
    "four eyes": lambda: crowd(4),
    "one above the other": lambda: np.vstack([picture(1, 14), picture(2, 14)]),
}


@pytest.mark.parametrize("frame", NO_SIDES)
def test_no_side_is_invented_and_the_eye_still_verifies(verifier, encoder, frame):
    image = NO_SIDES[frame]()
    open_eye = "right" if frame == "a whole face" else None  # either way, it is not the left
    for side in {"left", "right"} - {open_eye}:
        with pytest.raises(CaptureRejected, match=None if open_eye else UNCLEAR):
            verifier.enroll("s-1", image, side)
        assert encoder.best_capture(image, side).flaw() == "no_eye"
        assert not find_labeled_eye(Pyramid(image), encoder.networks.locator, GLANCE_SIZE, side)
    verifier.enroll("s-1", [picture(1, seed=1)])
    verifier.enroll("s-2", [picture(9, seed=1)])
    assert verifier.verify("s-1", image)
    assert verifier.verify("s-2", image).outcome == "no_match"


def test_without_a_label_a_lone_eye_is_stored_as_unknown_and_a_crowd_is_not(verifier):
    for images in (crowd(3), [pair(), off_to_one_side()]):
        with pytest.raises(CaptureRejected, match=UNCLEAR):
            verifier.enroll("s-1", images)
    assert verifier.enroll("s-1", off_to_one_side()).eye == "unknown"


def test_an_unclear_eye_does_not_hold_up_the_other(verifier):
    done = verifier.enroll("s-1", {"right": off_to_one_side(), "left": picture(LEFT_EYE)})
    assert (done.eye, done.refused[0].eye) == ("left", "right")
    assert UNCLEAR in done.refused[0].advice


def test_a_record_may_say_which_eye_a_wide_frame_shows(verifier):
    assert verifier.enroll("s-1", record_2011({LEFT: off_to_one_side()}, "raw")).eye == "left"


def noisy(image):
    return np.random.default_rng(0).normal(image, 3).clip(0, 255).astype(np.uint8)


ONE_EYE = {
    "4:3, far off center": lambda: picture(1, 11.6, 8.7, offset=(-230, 90)),
    "16:9, far off center": lambda: picture(1, 23.2, 13.05, offset=(480, -200)),
    "16:9, in a corner": lambda: picture(1, 23.2, 13.05, offset=(430, 290)),
    "16:9, close": lambda: picture(1, 8, 4.5, offset=(130, 0)),
    "a wide crop": lambda: picture(1, 7, 2.6),
    "beside black": lambda: np.pad(picture(1), ((0, 0), (0, 330))),
    "beside noisy gray": lambda: noisy(np.pad(picture(1), ((0, 0), (900, 0)), constant_values=90)),
    "with its edges drawn out": lambda: np.pad(picture(1), ((20, 20), (100, 1200)), "edge"),
    "in a large frame": lambda: np.pad(picture(1), ((200, 660), (1400, 190)), constant_values=128),
}


@pytest.mark.parametrize("frame", ONE_EYE)
def test_a_picture_of_one_eye_takes_the_label_given(verifier, frame):
    image = ONE_EYE[frame]()
    for side in ("left", "right"):
        assert verifier.enroll(f"s-{side}", image, side, allow_duplicate=True).eye == side


def test_a_label_picks_its_eye_for_evaluation_and_training(encoder):
    def place(image, side):
        sighting = find_labeled_eye(Pyramid(image), encoder.networks.locator, GLANCE_SIZE, side)
        capture = encoder.best_capture(image, side)
        if not sighting:
            return capture.flaw()
        assert capture.stages.boundaries == sighting.boundaries.drawn_as("ellipses")
        return round(sighting.boundaries.iris.x / RADIUS)

    images = pair(), pair(shut="right"), picture(1)
    assert [place(image, "left") for image in images] == [9, 9, 3]
    assert [place(image, "right") for image in images] == [3, "no_eye", 3]


def test_bulk_enrollment_leaves_out_the_other_eye(verifier, tmp_path):
    samples = []
    for number, image in enumerate([pair(shut="left"), off_to_one_side(), pair()]):
        cv2.imwrite(str(path := tmp_path / f"{number}.png"), image)
        samples.append(Sample(path, f"s-{number}", "left"))
    shut, unclear, both = verifier.enroll_all(samples)
    assert (shut.added, unclear.added, both.added) == (None, None, 1)
    assert shut.failures[0].reason == "no_eye"
    assert UNCLEAR in unclear.failures[0].message
    assert verifier.identify(picture(LEFT_EYE, seed=1)).subject == "s-2"


@pytest.mark.parametrize("aside", [-200, 200])
def test_a_two_eye_camera_does_not_go_by_the_half_of_the_frame(verifier, tmp_path, aside):
    image = picture(1, 11.6, 8.7, offset=(aside, 0))
    assert list(EyeTracker(2).track(Frame(image, 0), verifier.encoder).eyes) == ["unknown"]
    film = write_film(tmp_path, *living(image) * 4)
    with Kiosk(verifier, Settings(camera=str(film), camera_eyes=2)) as kiosk:
        for side in ("left", "right"):
            with pytest.raises(CaptureRejected, match=UNCLEAR):
                verifier.enroll("s-1", kiosk.attempt(), side)
        verifier.enroll("s-1", picture(1, seed=1), "left")
        decision = kiosk.decide(verifier, "s-1").decision
    assert (decision.outcome, decision.missing_eye) == ("match", None)

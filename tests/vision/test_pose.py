"""Eyes that look aside, and eyes that are not upright."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from irislatch import CaptureRejected, Encoder, Verifier, compare
from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.vision.images import read_gray
from irislatch.vision.unwrap import strip_points

STRETCHES = st.floats(-0.3, 0.3)


def seen_from(path, degrees, heading=0):
    """Foreshortened along the heading, as a flat iris is."""
    along = np.array([math.cos(math.radians(heading)), math.sin(math.radians(heading))])
    squeeze = np.eye(2) + (math.cos(math.radians(degrees)) - 1) * np.outer(along, along)
    move = np.c_[squeeze, (320, 240) - squeeze @ (320, 240)]
    return cv2.warpAffine(read_gray(path), move, (640, 480), borderMode=cv2.BORDER_REPLICATE)


@given(STRETCHES, STRETCHES)
def test_an_ellipse_keeps_its_area_and_a_strip_follows_its_rim(wide, slant):
    ellipse = Ellipse(30, 20, 50, wide, slant)
    xx, xy, yy = ellipse.matrix()
    short, long = np.linalg.eigvalsh([[xx, xy], [xy, yy]])
    assert (short * long, short / long) == pytest.approx((50**2, ellipse.aspect))
    rim = strip_points(Boundaries(ellipse, ellipse), (1, 32))
    assert ellipse.cover(*rim) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("heading", [0, 45, 90, 135])
def test_an_owner_who_looks_aside_matches(encoder, eye, heading):
    aside = seen_from(eye(1, 1), 38, heading)
    assert encoder.inspect(aside).boundaries.aspect == pytest.approx(0.79, abs=0.05)
    assert compare(encoder.encode(eye(1)), encoder.encode(aside)).distance < 0.2


def test_looking_too_far_aside_is_a_retry_and_no_failure(verifier, eye):
    verifier.enroll("s-1", eye(1))
    door = verifier.serving("door")
    reasons = {door.verify("s-1", seen_from(eye(1, 1), 56)).reason for _ in range(7)}
    assert reasons == {"looking_away"}
    assert door.verify("s-1", eye(1, 1))


@pytest.mark.parametrize("bundle", ["v1", "paper"])
def test_between_circles_a_miss_from_aside_is_a_retry_and_a_slanted_camera_works(
    store, eye, bundle
):
    with Verifier(store, bundle=bundle) as verifier:
        verifier.enroll("ahead", eye(1))
        verifier.enroll("slanted", seen_from(eye(2), 38))
        assert verifier.verify("ahead", seen_from(eye(1, 1), 46, 45)).reason == "looking_away"
        assert verifier.verify("slanted", seen_from(eye(2, 1), 38))


def test_an_old_code_still_unwraps_between_circles(eye):
    assert Encoder("v1").inspect(seen_from(eye(1), 25)).boundaries.aspect == 1


def test_a_store_on_its_way_to_ellipses_uses_each_code_s_own(store, eye):
    with Verifier(store, bundle="v1") as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(store) as verifier:
        verifier.admin.upgrade("default")
        assert verifier.admin.left_behind() == ["s-1"]
        assert verifier.verify("s-1", eye(1, 1))
        assert verifier.admin.left_behind() == []
        assert verifier.verify("s-1", seen_from(eye(1, 2), 38))


@pytest.mark.parametrize("bundle", ["default", "v1"])
@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_eye_cannot_take_a_second_id(store, eye, bundle, quarters):
    with Verifier(store, bundle=bundle) as verifier:
        for identity in range(3):
            verifier.enroll(f"s-{identity}", eye(identity))
            with pytest.raises(CaptureRejected, match="on its side or upside down"):
                verifier.enroll("again", np.rot90(read_gray(eye(identity, 1)), quarters))


def test_a_tilted_head_enrolls_and_a_turned_file_says_why_not(cli, eye, tmp_path):
    assert cli("enroll", "s-1", eye(1, tilt=19)).code == 0
    Image.open(eye(2)).rotate(180).save(tmp_path / "turned.png")
    result = cli("enroll", "s-2", "turned.png")
    assert result.code == 3
    assert "upside down" in result.out + result.err

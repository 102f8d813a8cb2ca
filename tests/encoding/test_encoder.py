import itertools
import json
import shutil
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.codes import FORMAT
from irislatch import CaptureRejected, Encoder, IrisError, compare
from irislatch.core.boundaries import Boundaries, Ellipse, pixel_grid
from irislatch.inference.bundle import SHIPPED, bundle_folder
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.binarize import Binarization, binarize
from irislatch.vision.focus import PupilEdge
from irislatch.vision.images import read_gray
from irislatch.vision.locate import locate
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import OFF_FRAME, unwrap


def test_rendering_depends_only_on_its_arguments():
    shot = Shot.random(5, (160, 120))
    assert np.array_equal(render_eye(1, shot).image, render_eye(1, shot).image)
    assert not np.array_equal(render_eye(1, shot).image, render_eye(2, shot).image)


@settings(max_examples=15)
@given(st.integers(0, 9999), st.sampled_from([(320, 240), (640, 480), (480, 640)]))
def test_the_locator_finds_the_true_circles(encoder, seed, size):
    image, truth, _ = render_eye(seed, Shot.random(seed, size))
    error = np.abs(np.subtract(encoder.inspect(image).boundaries, truth))
    assert error.max() < 0.05 * truth.iris.radius


@pytest.mark.parametrize("corner", [(0, 0), (700, 1130), (1260, 2240)])
def test_a_small_eye_is_found_in_a_large_frame(encoder, corner):
    image, truth, _ = render_eye(1, Shot(size=(320, 240), radius=55))
    top, left = corner
    frame = np.pad(image, ((top, 1260 - top), (left, 2240 - left)), mode="edge")
    found = encoder.inspect(frame).boundaries.iris
    assert found[:3] == pytest.approx((truth.iris.x + left, truth.iris.y + top, 55), abs=3)


def test_a_clear_eye_takes_two_looks_and_one_in_a_video(encoder, eye):
    def counted(view):
        looks.append(len(view))
        return encoder.networks.locator(view)

    looks, frame = [], Pyramid(read_gray(eye(1)))
    found = locate(frame, counted)
    locate(frame, counted, near=found.boundaries)
    assert looks == [64, 128, 128]


def test_strips_run_outward_and_clockwise_from_the_top():
    x, y = pixel_grid(200, 200)
    ring = Boundaries(Ellipse(100, 100, 20), Ellipse(100, 100, 84))
    by_radius = unwrap(Pyramid(np.hypot(x - 100, y - 100).round().astype(np.uint8)), ring, (8, 512))
    by_height = unwrap(Pyramid((y + 0 * x).astype(np.uint8)), ring, (8, 512))
    by_width = unwrap(Pyramid((x + 0 * y).astype(np.uint8)), ring, (8, 512))
    assert by_radius.mean(axis=1) == pytest.approx(range(24, 84, 8), abs=0.5)
    assert (by_height[-1, 0], by_width[-1, 128]) == (20, 180)


def test_black_is_not_mistaken_for_off_the_frame():
    ring = Boundaries(Ellipse(50, 0, 10), Ellipse(50, 0, 40))
    strip = unwrap(Pyramid(np.zeros((100, 100), np.uint8)), ring, (8, 64))
    assert np.array_equal(np.flatnonzero((strip != OFF_FRAME).all(axis=0)), range(16, 48))


@pytest.mark.parametrize(("mean_of", "ones"), [("row", [0, 0, 1, 0]), ("map", [0, 0, 0, 0])])
def test_binarize_masks_hidden_and_fragile_bits(mean_of, ones):
    features = np.tile(np.float32([-1, 0, 1, -99]), (2, 16, 32))
    features[:, 1:] += 5
    visible = np.tile(np.float32([1, 1, 1, 0]), (16, 32))
    template = binarize(features, visible, Binarization(mean_of, 0.5), FORMAT)
    assert template.code[0, 0, :4].tolist() == ones
    assert template.mask[0, 0, :4].tolist() == [True, mean_of == "map", True, False]


@pytest.mark.parametrize("seen", [0, 1])
def test_edge_blur_recovers_the_blur_whatever_the_mask(seen):
    image, truth, _ = render_eye(1, Shot(blur=4, openness=1.1))
    visible = np.full((32, 256), seen, np.float32)
    assert PupilEdge.of(Pyramid(image), truth, visible).blur() == pytest.approx(4 / 105, rel=0.2)


def test_nan_never_becomes_a_template():
    with pytest.raises(IrisError, match="not numbers"):
        binarize(np.full(FORMAT.shape, np.nan), np.ones((16, 128)), Binarization("row", 0), FORMAT)


@pytest.mark.parametrize(
    "changes",
    [
        {"tilt": 19},
        {"tilt": -19},
        {"dilation": 0.6},
        {"openness": 0.55, "lashes": 150, "glints": 6},
        {"blur": 2.2, "noise": 4},
        {"size": (320, 240), "radius": 48, "blur": 0.6},
        {"size": (1600, 1200), "radius": 330, "offset": (200, -100)},
        {"size": (230, 230)},
    ],
    ids=str,
)
def test_an_eye_matches_itself(encoder, eye, changes):
    enrolled, probe = encoder.encode(eye(1)), encoder.encode(eye(1, 1, **changes))
    assert compare(enrolled, probe).distance < encoder.threshold()


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_bundles_tell_eyes_apart(eye, name):
    encoder = Encoder(name)
    templates = {(n, take): encoder.encode(eye(n, take)) for n in range(6) for take in (0, 1)}
    for first, second in itertools.combinations(templates, 2):
        matches = compare(templates[first], templates[second]).distance <= encoder.threshold()
        assert matches == (first[0] == second[0])


@pytest.mark.parametrize("gray", [10, 50, 80, 200])
@pytest.mark.parametrize("part", [np.s_[:228], np.s_[:, :290]], ids=["top", "left"])
def test_strangers_under_the_same_cover_do_not_match(encoder, eye, part, gray):
    templates = []
    for identity in range(6):
        image = read_gray(eye(identity)).copy()
        image[part] = gray
        with suppress(CaptureRejected):
            templates.append(encoder.encode(image))
    distances = [compare(*pair).distance for pair in itertools.combinations(templates, 2)]
    assert min(distances) > encoder.threshold(1e-5)


def flat_discs():
    image = np.full((480, 640), 190, np.uint8)
    cv2.circle(image, (320, 240), 110, 110, -1)
    return cv2.circle(image, (320, 240), 40, 15, -1)


NOT_EYES = {
    "black": lambda: np.zeros((480, 640), np.uint8),
    "white": lambda: np.full((480, 640), 255, np.uint8),
    "one pixel": lambda: np.zeros((1, 1), np.uint8),
    "a line": lambda: np.arange(200, dtype=np.uint8)[None],
    "noise": lambda: np.random.default_rng(0).integers(0, 256, (480, 640), np.uint8),
    "flat discs": flat_discs,
    "noisy discs": lambda: np.random.default_rng(0).normal(flat_discs(), 4).clip(0).astype("u1"),
    "shut": lambda: render_eye(1, Shot(openness=0)).image,
    "nearly shut": lambda: render_eye(1, Shot(openness=0.15)).image,
    "looking away": lambda: render_eye(1, Shot(offset=(0, 420))).image,
    "half out": lambda: render_eye(1, Shot(offset=(320, 0))).image,
    "far away": lambda: render_eye(1, Shot(size=(160, 120), radius=20)).image,
    "out of focus": lambda: render_eye(1, Shot(blur=10)).image,
    "in motion": lambda: cv2.blur(render_eye(1).image, (19, 1)),
}


@pytest.mark.parametrize("kind", NOT_EYES)
def test_what_is_no_usable_eye_is_refused_with_advice(encoder, kind):
    with pytest.raises(CaptureRejected) as rejected:
        encoder.encode(NOT_EYES[kind]())
    assert rejected.value.advice in str(rejected.value)


def test_thresholds_tighten_with_the_rate(encoder):
    thresholds = [encoder.threshold(fmr) for fmr in (1e-12, 3e-7, 1e-6, 1e-3)]
    assert thresholds == sorted(set(thresholds))
    assert encoder.threshold() == thresholds[2]
    for impossible in (0, -1, 0.5, float("nan")):
        with pytest.raises(IrisError, match="false match rate"):
            encoder.threshold(impossible)


def edit_manifest(**changes):
    def edit(folder):
        path = folder / "bundle.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "bundle.json: No such file"),
        (lambda folder: (folder / "featnet.onnx").write_bytes(b"x"), "featnet.onnx is damaged"),
        (lambda folder: (folder / "bundle.json").write_text("{"), "not a JSON object"),
        (edit_manifest(format_version=3), "reads formats 1 and 2, not 3"),
        (edit_manifest(strip_shape=[0, 512]), "strip_shape"),
    ],
)
def test_a_bad_bundle_is_refused_by_name(tmp_path, damage, cause):
    folder = shutil.copytree(bundle_folder("default"), tmp_path / "bundle")
    damage(folder)
    with pytest.raises(IrisError, match=cause):
        Encoder(folder)

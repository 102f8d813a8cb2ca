import itertools
import json
import shutil
from contextlib import suppress

import numpy as np
import onnx
import pytest
from PIL import Image

from helpers.paths import DATA
from helpers.patterns import PATTERNS, spoiled, wave
from irislatch import CaptureRejected, Encoder, IrisError, Verifier, compare
from irislatch.core.boundaries import Ellipse
from irislatch.core.errors import LockedOut
from irislatch.inference.bundle import GUARD, Bundle
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.images import read_gray
from irislatch.vision.interference import WITH_DISCOUNT, Interference
from irislatch.vision.pattern_removal import without_pattern
from irislatch.vision.pyramid import Pyramid


@pytest.fixture(scope="module")
def faint_eyes():
    """Dim, so that a pattern counts for more, and all at one place."""
    eyes = (render_eye(n, Shot(seed=n)).image for n in range(8))
    return [np.uint8(0.6 * image) for image in eyes]


@pytest.fixture(scope="module", params=["default", "v1", "paper"])
def any_encoder(request):
    return Encoder(request.param)


def nearest_strangers(encoder, frames):
    templates = []
    for frame in frames:
        with suppress(CaptureRejected):
            templates.append(encoder.encode(frame))
    pairs = itertools.combinations(templates, 2)
    return min((compare(*pair).distance for pair in pairs), default=np.inf)


def under(kind, frames, strength):
    """In the same phase, too."""
    return [spoiled(frame, kind, np.random.default_rng(0), strength) for frame in frames]


@pytest.mark.parametrize("kind", PATTERNS)
def test_strangers_under_one_pattern_never_match(any_encoder, faint_eyes, kind):
    for strength in (0.5, 1.5):
        frames = under(kind, faint_eyes[:5], strength)
        assert nearest_strangers(any_encoder, frames) > any_encoder.threshold()


@pytest.mark.parametrize("kind", ["flicker", "bands", "mottle"])
def test_they_would_match_without_the_guard(faint_eyes, kind):
    encoder = Encoder("v1")
    encoder.networks.guard = lambda *_: np.zeros((3, 5, 48), np.float32)
    assert nearest_strangers(encoder, under(kind, faint_eyes, 1.5)) < encoder.threshold()


@pytest.mark.parametrize("kind", ["flicker", "bands", "upright", "fine slant", "mesh"])
def test_the_owner_passes_under_bands(any_encoder, eye, kind):
    (probe,) = under(kind, [read_gray(eye(1, 1))], 1.5)
    distance = compare(any_encoder.encode(eye(1)), any_encoder.encode(probe)).distance
    assert distance < any_encoder.threshold()


@pytest.mark.parametrize(("period", "degrees"), [(7, 20), (16, 90), (30, 135), (45, 0)])
def test_bands_of_any_angle_and_period_are_taken_out(faint_eyes, period, degrees):
    bands, iris = wave(np.random.default_rng(0), period, degrees), np.s_[150:330, 230:410]
    banded = np.uint8((faint_eyes[0] + 20 + 8 * bands).round())
    for image in without_pattern(banded, Ellipse(320, 240, 105)):
        left = (np.float32(image) - faint_eyes[0] - 20)[iris]
        assert abs(np.mean(left * bands[iris]) / np.mean(bands[iris] ** 2)) < 2


def test_bands_that_hide_the_eye_are_taken_out_too(encoder, faint_eyes):
    (striped,) = under("upright", [faint_eyes[0] + 30], 7)
    assert not encoder.find(Pyramid(striped))
    assert encoder.best_capture(striped).flaw() in (None, "interference")


def test_a_miss_under_a_pattern_is_a_retry_that_tells_nothing_and_counts(verifier, eye):
    verifier.enroll("s-1", eye(1))
    door, (stranger,) = verifier.serving("door"), under("flicker", [read_gray(eye(2))], 1.5)
    assert not verifier.encoder.best_capture(stranger).flaw()
    assert door.verify("s-1", eye(2)).outcome == "no_match"
    for subject in ("nobody", *["s-1"] * 4):
        decision = door.verify(subject, stranger)
        assert (decision.outcome, decision.reason) == ("retry", "interference")
    with pytest.raises(LockedOut):
        door.verify("s-1", stranger)


def test_the_edge_of_a_tight_frame_is_no_cover(eye):
    cropped = read_gray(eye(1))[:300]
    stages = Encoder("paper").inspect(cropped)
    assert stages.quality.in_frame < 0.9
    assert stages.interference.covered < 0.1


def test_heavy_blur_is_not_blamed_on_a_pattern(encoder, eye):
    quality = encoder.inspect(eye(1)).quality._replace(interference=2)
    assert (quality.flaw(), quality._replace(blur=0.1).flaw()) == ("interference", "blurred")


def test_what_cannot_be_taken_out_is_a_retry_with_advice(cli, faint_eyes, tmp_path):
    Image.fromarray(faint_eyes[0]).save(tmp_path / "clean.png")
    Image.fromarray(under("mottle", faint_eyes[:1], 2)[0]).save(tmp_path / "dirty.png")
    assert cli("enroll", "s-1", "dirty.png").code == 3
    assert cli("enroll", "s-1", "clean.png").code == 0
    answer = json.loads(cli("verify", "s-1", "dirty.png", "--json").out)
    assert (answer["outcome"], answer["reason"]) == ("retry", "interference")
    assert "clean the lens" in answer["advice"]


def test_a_store_from_before_the_guard_is_guarded(store, tmp_path, faint_eyes):
    shutil.copy(DATA / "store-v2.sqlite", store)
    (key := tmp_path / "test.key").write_text("42" * 32)
    with Verifier(store, key_file=key, bundle="default") as verifier:
        assert GUARD not in verifier.encoder.bundle.networks
        assert verifier.identify(under("mottle", faint_eyes[:1], 2)[0]).reason == "interference"
        assert verifier.verify("007", DATA / "store-v1-probe.png")


@pytest.mark.parametrize("bias", [-50, np.nan])
def test_a_guard_that_sees_nothing_is_refused(bias):
    bundle = Bundle.load()
    model = onnx.load_from_string(bundle.graph(GUARD))
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    (biases,) = (each for each in model.graph.initializer if each.name == last.input[2])
    biases.CopyFrom(onnx.numpy_helper.from_array(np.float32([bias, 0, 0]), biases.name))
    blind = bundle.with_networks({**bundle.networks, GUARD: model.SerializeToString()})
    with pytest.raises(IrisError, match="guard does not see"):
        Encoder(blind, precision="fp32")


def test_what_is_left_of_a_pattern_costs_bits_however_faint():
    faint = Interference(covered=0, overlaid=0, foreign=0.06, imitation=-3)
    assert WITH_DISCOUNT.trusted_share(faint, is_left_over=False) == 1
    assert WITH_DISCOUNT.trusted_share(faint, is_left_over=True) < 0.7

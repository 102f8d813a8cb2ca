import itertools
import json
from contextlib import suppress

import cv2
import numpy as np
import onnx
import pytest

from irislatch import CaptureRejected, Encoder, IrisError, compare
from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.inference.bundle import Bundle
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.images import read_gray
from irislatch.vision.iso_measures import measure

RINGS = Boundaries(Ellipse(143, 154, 40), Ellipse(140, 150, 100))


def target(pupil_axes=(40, 40)):
    image = cv2.circle(np.full((300, 400), 200, np.uint8), (140, 150), 100, 100, -1)
    return cv2.ellipse(image, (143, 154), pupil_axes, 0, 0, 360, 20, -1, cv2.LINE_AA)


def test_the_iso_measures_follow_their_formulas():
    visible = np.ones((32, 256), np.float32)
    visible[16:, :128] = 0
    found = measure(target(), RINGS, visible)
    assert (found.iris_radius, found.dilation, found.concentricity) == pytest.approx((100, 40, 95))
    assert found.usable_area == pytest.approx(
        100 * (1 - (100**2 - 70**2) / (100**2 - 40**2) / 2), abs=1
    )
    assert found.iris_sclera_contrast == pytest.approx(100 * 100 / 260)
    assert found.iris_pupil_contrast == pytest.approx(100 * 2 / 2.75)
    assert found.margin == pytest.approx(100 * 40 / 60)
    assert found.gray_scale_use == pytest.approx(1, abs=0.1)
    assert (
        found.pupil_circularity
        > 95
        > 50
        > measure(target((43, 37)), RINGS, visible).pupil_circularity
    )
    assert found.sharpness > 10 * measure(cv2.blur(target(), (7, 7)), RINGS, visible).sharpness


@pytest.mark.parametrize(
    "changes", [{"blur": 3.5}, {"openness": 0.5}, {"lashes": 400, "glints": 12}], ids=str
)
def test_the_score_falls_with_the_capture(encoder, eye, changes):
    assert 0 < encoder.assess(eye(1, **changes))[0].score < encoder.assess(eye(1))[0].score - 4


def test_the_quality_command(cli, eye):
    result = cli("quality", eye(1), eye(1, blur=4.2), eye(1, openness=0), "--json")
    verdicts = [
        (each["can_verify"], each["can_enroll"], each["reason"]) for each in json.loads(result.out)
    ]
    assert verdicts == [(True, True, None), (True, False, "blurred"), (False, False, "no_eye")]
    assert (result.code, cli("quality", eye(1)).code) == (3, 0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: cv2.GaussianBlur(image, (0, 0), 3.4),
        lambda image: cv2.blur(image, (9, 1)),
        lambda image: image // 9,
        lambda image: np.where(np.arange(480)[:, None] < 240, np.uint8(150), image),
    ],
    ids=["blurred", "smeared", "dark", "half covered"],
)
def test_poor_captures_of_different_people_never_match(encoder, eye, spoil):
    templates = []
    for identity in range(10):
        with suppress(CaptureRejected):
            templates.append(encoder.encode(spoil(read_gray(eye(identity)))))
    distances = [compare(*pair).distance for pair in itertools.combinations(templates, 2)]
    assert min(distances) > encoder.threshold(1e-5)


def test_fine_sharp_detail_is_texture(encoder):
    image, _, visible = render_eye(1, Shot(blur=0.4))
    detail = image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 2)
    assert encoder.assess((image + 5 * detail * visible).clip(0, 255).astype(np.uint8))[
        0
    ].can_enroll


@pytest.mark.parametrize("network", ["masknet.onnx", "featnet.onnx"])
@pytest.mark.parametrize(("factor", "cause"), [(0, "same output"), (np.nan, "not numbers")])
def test_networks_that_ignore_the_eye_are_refused(network, factor, cause):
    bundle = Bundle.load()
    model = onnx.load_from_string(bundle.graph(network))
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    (weights,) = (each for each in model.graph.initializer if each.name == last.input[1])
    weights.CopyFrom(
        onnx.numpy_helper.from_array(
            onnx.numpy_helper.to_array(weights) * np.float32(factor), weights.name
        )
    )
    with pytest.raises(IrisError, match=cause):
        Encoder(
            bundle.with_networks({**bundle.networks, network: model.SerializeToString()}),
            precision="fp32",
        )

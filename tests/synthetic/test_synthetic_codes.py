"""The paper's synthetic codes, and the calibrated ones."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.synthetic_codes import MODEL
from irislatch import compare
from irislatch.evaluation.stress import code_fit
from irislatch.inference.bundle import Bundle
from irislatch.synthetic.calibrated_codes import CalibratedCodes
from irislatch.synthetic.paper_codes import ENVIRONMENTS, Environment, PaperCodes
from irislatch.synthetic.population import templates

FAITHFUL = Environment(spatial=0, between_subjects=0, between_scales=0, genuine=1, quality=1)


def bits(sample=0, **changes):
    codes = PaperCodes(replace(FAITHFUL, **changes))
    return np.array([each.code for each in templates(codes, range(200), sample)])


def alike_in_general(**changes):
    general = PaperCodes(replace(FAITHFUL, **changes)).general.reshape(64, 16)
    return np.mean(general[1:] == general[:-1])


@pytest.mark.parametrize(
    ("parameter", "likeness"),
    [
        ("spatial", alike_in_general),
        ("between_subjects", lambda **c: np.mean(bits(**c)[1:, 0] == bits(**c)[:-1, 0])),
        ("between_scales", lambda **c: np.mean(bits(**c)[:, 0] == bits(**c)[:, 1])),
        ("genuine", lambda **c: np.mean(bits(0, **c) == bits(1, **c))),
        ("quality", lambda **c: np.mean(bits(0, **c) == bits(1, **c))),
    ],
)
def test_each_parameter_makes_its_bits_alike(parameter, likeness):
    none, half, full = (likeness(**{parameter: value}) for value in (0, 0.5, 1))
    assert none == pytest.approx(0.5, abs=0.04)
    assert none + 0.005 < half < full - 0.02


def test_occlusions_are_two_half_discs_on_the_bottom_edge():
    same = np.mean(
        [bits(n, quality=0.6) == bits(n + 1, quality=0.6) for n in range(0, 12, 2)], (0, 1, 2)
    )
    assert same[15, [15, 16, 47, 48]].mean() == pytest.approx(0.5, abs=0.015)
    assert min(same[15, [0, 31, 32, 63]].mean(), same[4, [16, 48]].mean()) > 0.57


def test_the_environments_get_harder():
    gaps = []
    for environment in ENVIRONMENTS.values():
        scores = code_fit.simulate(PaperCodes(environment), 100)
        gaps.append(scores.impostor_moments()[0] - scores.genuine_moments()[0])
    assert gaps[0] > 0.1
    assert gaps[0] > gaps[1] > abs(gaps[3])


@pytest.mark.parametrize("environment", ["calibrated", "B"])
def test_any_shard_can_be_made_on_its_own(cli, environment):
    def made(*options):
        assert cli("synth", "--environment", environment, "--samples", 3, *options).code == 0
        return np.load("codes.npy")

    whole = made("--subjects", 1500)
    assert np.array_equal(made("--first", 1400, "--subjects", 9), whole[4200:4227])
    assert whole["subject"][-1] == 1499
    assert len(np.unique(whole["code"], axis=0)) == 4500
    assert not np.array_equal(made("--subjects", 1, "--seed", 1)["code"], whole["code"][:3])


def test_calibrated_codes_have_the_bundles_geometry_masks_and_rotation():
    assert MODEL.code == Bundle.load().manifest.code
    still = CalibratedCodes(MODEL.model_copy(update={"rotation": 0}))
    turned = CalibratedCodes(MODEL.model_copy(update={"rotation": 3}))
    pairs = list(zip(templates(still, range(50), 0), templates(turned, range(50), 0), strict=True))
    assert np.mean([a == b for a, b in pairs]) < 0.4
    assert np.median([compare(*pair).distance for pair in pairs]) < 0.02
    masks = np.mean([template.mask for template, _ in pairs], (0, 1))
    assert masks[-1, 0] < 0.1 < 0.6 < masks[4, 32]

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from helpers.codes import noisy_copy, random_template
from irislatch import compare
from irislatch.datasets.manifest import Sample, write_manifest
from irislatch.datasets.rendered import render_samples
from irislatch.evaluation.accuracy import baselines, scores
from irislatch.evaluation.accuracy.calibrate import fit_calibration
from irislatch.evaluation.accuracy.figures import error_versus_reject, measure_accuracy
from irislatch.evaluation.accuracy.label_errors import likely_label_errors
from irislatch.evaluation.accuracy.scores import score_pairs


def labeled_codes(people, takes=3, flipped=0.1, seed=0):
    rng = np.random.default_rng(seed)
    eyes = [random_template(rng) for _ in range(people)]
    places = list(itertools.product(range(people), range(takes)))
    samples = [Sample(Path(f"{n}-{take}.png"), f"s{n}", "left") for n, take in places]
    return samples, [noisy_copy(rng, eyes[n], flipped) for n, _ in places]


@pytest.mark.parametrize("tail", [200_000, 300])
def test_figures_equal_those_from_a_plain_list_of_pairs(monkeypatch, tail):
    monkeypatch.setattr(scores, "TAIL_PAIRS", tail)
    monkeypatch.setattr(scores, "TILE_ROWS", 16)
    monkeypatch.setattr(scores, "TILE_COLUMNS", 32)
    samples, templates = labeled_codes(40, flipped=0.38)
    matrix = np.array([[compare(a, b).distance for a in templates] for b in templates])
    np.fill_diagonal(matrix, np.inf)
    same = np.arange(120) // 3 == np.arange(120)[:, None] // 3
    genuine = matrix[np.triu(same, 1)]
    impostor = np.sort(matrix[np.triu(~same, 1)])
    found = measure_accuracy(score_pairs(samples, templates), lambda _: impostor[20])

    fnmr = found.fnmr_at_fmr["1e-3"]
    assert found.genuine_pairs == 120
    assert found.impostor_pairs == 7020
    assert 0 < fnmr.low < fnmr.value < fnmr.high < 1
    assert fnmr.value == pytest.approx(np.mean(genuine >= impostor[7]), abs=0.01)
    eer = min(max(np.mean(genuine > t), np.mean(impostor <= t)) for t in genuine)
    assert found.eer.value == pytest.approx(eer, abs=0.005)
    spread = np.sqrt((genuine.var() + impostor.var()) / 2)
    assert found.d_prime == pytest.approx((impostor.mean() - genuine.mean()) / spread, rel=0.01)
    assert found.rank1 == same[range(120), matrix.argmin(axis=1)].mean()
    assert found.false_matches_at_default == np.sum(impostor <= impostor[20])
    assert found.fnmr_at_fmr["1e-4"] is None


def test_a_refusal_fails_its_pairs_and_widens_the_interval_by_subject():
    samples, templates = labeled_codes(40)
    templates[:3] = ["no_eye"] * 3
    found = measure_accuracy(score_pairs(samples, templates), lambda _: 0.3)
    assert found.refusals == {"no_eye": 3}
    assert found.impostor_pairs == 117 * 114 / 2
    assert found.eer.value == pytest.approx(1 / 40)
    assert found.rank1 == pytest.approx(39 / 40)
    # The three failures are one person, who is drawn 0 to 3 or 4 times.
    assert found.eer.low == 0
    assert 2.9 / 40 < found.eer.high < 4.1 / 40


def test_label_errors_are_pointed_out():
    samples, templates = labeled_codes(8, takes=4)
    assert likely_label_errors(score_pairs(samples, templates), 0.3) == []
    samples[2:4] = [replace(sample, subject="again") for sample in samples[2:4]]
    samples[8] = replace(samples[8], subject="s5")
    errors = likely_label_errors(score_pairs(samples, templates), 0.3)
    assert {error.message for error in errors} == {
        "again left and s0 left look like one eye: 4 of 4 pairs match",
        "2-0.png is filed under s5 left but matches s2 left",
    }


def test_calibration_holds_on_new_strangers():
    fitted = score_pairs(*labeled_codes(100, takes=2, flipped=0.5, seed=100))
    fresh = score_pairs(*labeled_codes(400, takes=2, flipped=0.5, seed=400))
    calibration = fit_calibration([fitted])
    for fmr in (1e-2, 1e-3, 1e-4):
        rate = (
            np.sum(fresh.impostor_tail["distance"] <= calibration.threshold(fmr))
            / fresh.impostor_pairs
        )
        assert fmr / 20 < rate < 1.5 * fmr


def test_leaving_out_low_quality_removes_errors_only_if_it_predicts_them():
    samples, templates = labeled_codes(50, takes=2)
    templates[0] = templates[98] = "blurred"
    found = score_pairs(samples, templates)
    telling = [0 if t == "blurred" else 50 for t in templates]
    blind = [0 if t != "blurred" else 50 for t in templates]
    blind[1] = blind[99] = 50
    assert [error_versus_reject(found, telling, 0.3)[share] for share in (0, 0.04)] == [0.04, 0]
    assert error_versus_reject(found, blind, 0.3)[0.04] > 0.04


@pytest.mark.parametrize(
    ("splits", "asked", "warning"),
    [
        (["", ""], "test", "The images have no split"),
        (["train", "test"], "train", "4 of the 4 images are training rows"),
        (["train", "test"], "all", "4 of the 8 images are training rows"),
        (["train", "test"], "test", None),
    ],
)
def test_evaluate_says_when_training_may_have_seen_the_rows(
    cli, eye, tmp_path, splits, asked, warning
):
    places = itertools.product(range(4), range(2))
    samples = [Sample(eye(n, take), f"s{n}", "left", splits[n // 2]) for n, take in places]
    write_manifest(tmp_path / "set.csv", samples)
    command = "evaluate", "set.csv", "--split", asked
    text = cli(*command, "--html", "report.html").out
    for said in (text, (tmp_path / "report.html").read_text()):
        assert f"Warning: {warning}" in said if warning else "Warning" not in said
    said = json.loads(cli(*command, "--json").out)["training_warning"]
    assert said.startswith(warning) if warning else said is None


@pytest.mark.parametrize("split", ["", "test"])
def test_quantize_says_when_it_had_no_test_rows(cli, eye, tmp_path, split):
    places = itertools.product(range(2), range(2))
    write_manifest(
        tmp_path / "set.csv", [Sample(eye(n, take), f"s{n}", "left", split) for n, take in places]
    )
    result = cli("quantize", "set.csv", "--precision", "fp16", "--out", "light", "--json")
    assert json.loads(result.out)["results"][0]["test_rows"] == bool(split)
    assert ("Warning: set.csv: The images have no split" in result.err) == (not split)


def test_evaluate_a_manifest_with_masks(cli, tmp_path):
    write_manifest(tmp_path / "set.csv", render_samples(tmp_path, range(5), 2))
    masked = json.loads(cli("evaluate", "set.csv", "--json").out)
    unmasked = json.loads(cli("evaluate", "set.csv", "--json", "--no-mask").out)
    assert masked["genuine_pairs"] == 5
    assert masked["impostor_pairs"] == 40
    assert masked["rank1"] == 1
    assert masked["mask_error"]["clear_iris"] < 0.06 < unmasked["mask_error"]["clear_iris"]


def test_evaluate_a_folder_with_a_report(cli, eye, tmp_path):
    for identity, subject in enumerate(["<script>", "b", "c"]):
        folder = tmp_path / "set" / subject / "L"
        folder.mkdir(parents=True)
        for take in (0, 1):
            shutil.copy(eye(identity, take), folder)
    shutil.copy(eye(2, openness=0), folder / "blink.png")
    result = cli("evaluate", "set", "--html", "report.html")
    assert "not quoted: needs 3,000 impostor pairs" in result.out
    assert "1 no_eye" in result.out
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "blink.png" in page
    assert page.count("<img ") == page.count('src="data:image/') == 3 + 6 * 2 * 5


def test_the_grids_are_the_published_ones():
    assert [len(grid) for grid in baselines.GRIDS.values()] == [5, 182, 72]


@pytest.mark.parametrize("grid", baselines.GRIDS.values(), ids=baselines.GRIDS)
def test_baselines_ignore_brightness_and_turn_with_the_eye(grid):
    strip = np.random.default_rng(0).integers(0, 100, (64, 512), np.uint8)
    visible = np.ones((64, 512), bool)
    first = baselines.encode_strip(grid[-1], strip, visible)
    turned = baselines.encode_strip(grid[-1], np.roll(strip + 100, 16, axis=1), visible)
    other = baselines.encode_strip(grid[-1], strip[:, ::-1].copy(), visible)
    assert compare(first, turned).distance < 0.001
    assert compare(first, other).distance > 0.4


def test_the_comparison_table(cli, tmp_path, monkeypatch):
    useless = baselines.LogGabor(2000, 0.95)
    grids = {name: [useless, grid[0]] for name, grid in baselines.GRIDS.items()}
    monkeypatch.setattr("irislatch.evaluation.accuracy.comparison.GRIDS", grids)
    samples = list(render_samples(tmp_path, range(8), 2))
    write_manifest(
        tmp_path / "set.csv",
        [replace(s, split="train" if n < 8 else "test") for n, s in enumerate(samples)],
    )
    rows = json.loads(cli("compare-methods", "set.csv", "--json").out)["results"]
    assert [row["setting"] for row in rows] == [
        *(repr(grid[1]) for grid in grids.values()),
        "paper",
        "paper-iitd",
        "default",
    ]
    assert all(row["eer"] < 0.3 and row["frr"] is None for row in rows)

"""Thresholds change only on evidence, in sight of the cost, and with a way back."""

import io
import itertools
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from helpers.codes import noisy_copy, random_template
from helpers.stores import sql
from irislatch import Encoder, IrisError, Verifier
from irislatch.core.calibration import Calibration
from irislatch.datasets.manifest import Sample, write_manifest
from irislatch.datasets.rendered import render_samples
from irislatch.evaluation.accuracy.scores import score_pairs
from irislatch.evaluation.accuracy.site_calibration import Cost, calibrate_site
from irislatch.inference.bundle import Bundle

SHIPPED = Bundle.load().manifest.calibration
DEFAULT = SHIPPED.threshold(1e-6)


@cache
def scored(eyes, takes=3, lookalikes=0):
    """`lookalikes` pairs of strangers are just near enough to match at the default threshold."""
    rng = np.random.default_rng(eyes)
    irises = [random_template(rng, valid=1) for _ in range(eyes)]
    for n in range(lookalikes):
        irises[2 * n + 1] = noisy_copy(rng, irises[2 * n], DEFAULT - 0.012)
    places = list(itertools.product(range(eyes), range(takes)))
    samples = [Sample(Path(f"{n}-{take}.png"), f"s{n}", "left") for n, take in places]
    return score_pairs(samples, [noisy_copy(rng, irises[n], 0.002) for n, _ in places])


@pytest.fixture
def site(monkeypatch, tmp_path, verifier, eye):
    """A store in use. site(scores) is a manifest whose images score so."""
    verifier.enroll("s-1", eye(1))

    def manifest(scores):
        monkeypatch.setattr("irislatch.evaluation.accuracy.evaluate.score_set", lambda *_: scores)
        write_manifest(tmp_path / "site.csv", scores.samples)
        return "site.csv"

    return manifest


def threshold_of(verifier, eye):
    decision = verifier.verify("s-1", eye(1))
    assert decision.threshold == verifier.compare(eye(1), eye(1)).threshold
    return decision.threshold


def test_the_size_that_the_refusal_names_is_enough():
    with pytest.raises(IrisError, match=r"has 110 eyes.*about 150 eyes.*No stranger"):
        calibrate_site(scored(110), SHIPPED)
    assert calibrate_site(scored(150), SHIPPED).threshold(1e-6) > DEFAULT


def test_a_match_that_may_be_chance_is_reported_and_changes_nothing():
    with pytest.raises(IrisError, match=r"too small.*Strangers match .* in 9 of its pairs"):
        calibrate_site(scored(24, lookalikes=1), SHIPPED)


@pytest.mark.parametrize("eyes", [24, 150])
def test_strangers_who_match_are_shut_out(eyes):
    scores = scored(eyes, lookalikes=4)
    new = calibrate_site(scores, SHIPPED)
    assert Cost.of(scores, DEFAULT).false_matches > 20
    assert Cost.of(scores, new.threshold(1e-6)).false_matches == 0


def test_a_small_set_tightens_no_further_than_its_strangers_require():
    scores = scored(24, lookalikes=4)
    # Four pairs of eyes are beyond chance from this rate down.
    threshold = calibrate_site(scores, SHIPPED).threshold(1e-4)
    assert 0 < scores.impostor_tail["distance"][0] - threshold < 0.002


def test_the_cost_counts_owners_who_fail():
    scores = scored(24)
    genuine = scores.genuine.copy()
    genuine["distance"][:9] = 0.3
    genuine["distance"][9:18] = np.inf
    costs = [Cost.of(replace(scores, genuine=genuine), each) for each in (0.31, 0.29)]
    assert [cost.fnmr for cost in costs] == [9 / 72, 18 / 72]


def test_twelve_people_change_nothing(cli, tmp_path, verifier, store, eye):
    samples = list(render_samples(tmp_path, range(10, 22), 2, (320, 240)))
    write_manifest(tmp_path / "site.csv", samples)
    verifier.enroll("s-1", eye(1))
    for target in (["--store", store], ["--out", "out"]):
        refused = cli("calibrate", "site.csv", *target, "--yes")
        assert refused.code == 2
        assert "too small" in refused.err
    assert threshold_of(verifier, eye) == DEFAULT
    assert not (tmp_path / "out").exists()
    write_manifest(tmp_path / "site.csv", [replace(samples[0], subject="twin"), *samples[1:]])
    assert "Correct the labels" in cli("calibrate", "site.csv").err


@pytest.mark.parametrize(("typed", "code"), [("y\n", 0), ("n\n", 2), ("", 2)])
def test_it_shows_the_cost_and_then_asks(cli, site, verifier, store, eye, monkeypatch, typed, code):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    scores = scored(24, lookalikes=4)
    result = cli("calibrate", site(scores), "--store", store)
    (row,) = (line for line in result.out.splitlines() if "(default)" in line)
    assert f"{DEFAULT:.4f}" in row
    assert "0.00% -> 0.00%" in row
    assert row.endswith(f"{Cost.of(scores, DEFAULT).false_matches} -> 0")
    assert "Strangers in this set match" in result.out
    assert result.code == code
    was_tightened = threshold_of(verifier, eye) < DEFAULT
    assert was_tightened == (typed == "y\n")


def test_json_needs_a_yes_too(cli, site, verifier, store, eye, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    command = "calibrate", site(scored(150)), "--store", store, "--json"
    refused = cli(*command)
    assert refused.code == 2
    assert refused.out.strip() == ""
    assert "Owners fail" in refused.err
    done = json.loads(cli(*command, "--yes").out)
    assert done["cost"]["before"]["1e-06"] == {"threshold": DEFAULT, "fnmr": 0, "false_matches": 0}
    assert threshold_of(verifier, eye) == done["thresholds"]["1e-06"]
    assert done["thresholds"]["1e-06"] > DEFAULT
    assert "not trained on these people" in done["notes"][0]


def test_only_a_folder_in_use_is_asked_about(cli, site, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    fitted = json.loads(cli("calibrate", site(scored(150)), "--json").out)["thresholds"]["1e-06"]
    monkeypatch.setenv("IRISLATCH_BUNDLE", "./calibrated-bundle")
    assert "--yes" in cli("calibrate", site(scored(151))).err
    assert Encoder(tmp_path / "calibrated-bundle").threshold() == fitted


def test_undo_goes_back_step_by_step(cli, site, verifier, store, eye, monkeypatch):
    steps = []
    for scores in (scored(24, lookalikes=4), scored(150)):
        steps.append(threshold_of(verifier, eye))
        assert cli("calibrate", site(scores), "--store", store, "--yes").code == 0
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert cli("calibrate", "--undo", "--store", store).code == 2
    for expected in reversed(steps):
        assert cli("calibrate", "--undo", "--store", store, "--yes").code == 0
        assert threshold_of(verifier, eye) == expected
    assert "Nothing to undo" in cli("calibrate", "--undo", "--store", store, "--yes").err
    entries = [each for each in verifier.admin.audit() if each.event == "calibrate"]
    assert [each.outcome for each in entries] == ["undone", "undone", "done", "done"]
    assert entries[0].detail.endswith(f"from {steps[1]:.4f} to {steps[0]:.4f}")


@pytest.mark.parametrize("is_shipped", [True, False])
def test_undo_with_no_record_goes_back_to_the_bundles_own(cli, store, eye, tmp_path, is_shipped):
    bundle = Bundle.load("paper")
    if not is_shipped:
        bundle = bundle.with_code(replace(bundle.manifest.code, id="0123456789abcdef"))
    bundle.save(tmp_path / "own")
    own = bundle.manifest.calibration
    with Verifier(store, bundle=bundle.with_calibration(own.tightened_by(0.08))) as verifier:
        verifier.enroll("s-1", eye(1))
    undo = ["calibrate", "--undo", "--store", store, "--yes"]
    if not is_shipped:
        assert "--bundle" in cli(*undo).err
        undo += ["--bundle", "own"]
    assert cli(*undo).code == 0
    with Verifier(store) as verifier:
        assert verifier.encoder.bundle == bundle


def test_a_forged_way_back_is_refused(cli, site, verifier, store):
    verifier.admin.thresholds.set(verifier.encoder.code_id, SHIPPED.tightened_by(0.01))
    loose = json.dumps([vars(Calibration((1e-15, 0.01), (0.5, 0.5), 1))]).encode()
    sql(store, "UPDATE networks SET content = ? WHERE name = 'earlier calibrations'", loose)
    assert "tampered" in cli("calibrate", "--undo", "--store", store, "--yes").err


def test_the_stricter_of_a_store_and_a_named_bundle_holds(
    cli, site, store, eye, tmp_path, monkeypatch
):
    Bundle.load().save(tmp_path / "named")
    monkeypatch.setenv("IRISLATCH_BUNDLE", "./named")
    with Verifier(store, bundle=tmp_path / "named") as running:
        assert threshold_of(running, eye) == DEFAULT
        for scores, is_held in ((scored(24, lookalikes=4), False), (scored(150), True)):
            done = json.loads(cli("calibrate", site(scores), "--store", store, "-y", "--json").out)
            shown = done["thresholds"]["1e-06"]
            assert (
                running.admin.thresholds.stored()[running.encoder.code_id].threshold(1e-6) == shown
            )
            assert threshold_of(running, eye) == min(shown, DEFAULT)
            assert (threshold_of(running, eye) == DEFAULT) == is_held
            assert ("has stricter ones" in done["notes"][-1]) == is_held


def test_an_upgrade_that_tightens_says_so_and_can_be_undone(
    cli, site, verifier, store, eye, tmp_path
):
    Bundle.load().with_calibration(SHIPPED.tightened_by(0.08)).save(tmp_path / "strict")
    said = cli("store", "upgrade", "--bundle", "strict", "--store", store).err
    assert f"from {DEFAULT:.4f} to {DEFAULT - 0.08:.4f}" in said
    assert "Warning" not in cli("store", "upgrade", "--store", store).err
    assert cli("calibrate", "--undo", "--store", store, "--yes").code == 0
    assert threshold_of(verifier, eye) == DEFAULT


@pytest.mark.parametrize("words", [[], ["site.csv", "--undo"], ["--undo"]])
def test_calibrate_with_nothing_to_work_on(cli, words, tmp_path):
    refused = cli("calibrate", *words)
    assert refused.code == 2
    assert refused.err.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_undo_reaches_the_code_that_people_are_moving_from(cli, store, eye):
    with Verifier(store, bundle="v1") as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(store) as verifier:
        old = verifier.encoder.code_id
        shipped = verifier.encoder.bundle.manifest.calibration
        looser = replace(shipped, distances=tuple(each + 0.01 for each in shipped.distances))
        verifier.admin.thresholds.set(old, looser)
        verifier.admin.upgrade("default")
        assert cli("calibrate", "--undo", "--store", store, "--yes").code == 0
        assert verifier.admin.thresholds.stored()[old] == shipped
        assert "Nothing to undo" in cli("calibrate", "--undo", "--store", store, "--yes").err

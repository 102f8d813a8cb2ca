"""Fitting synthetic codes, stress tests and the published indexes."""

import json
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster

from helpers.cameras import until
from helpers.stores import QUIET
from helpers.synthetic_codes import MODEL
from irislatch import Verifier
from irislatch.datasets.manifest import write_manifest
from irislatch.datasets.rendered import render_samples
from irislatch.evaluation.accuracy.calibrate import Tail
from irislatch.evaluation.stress import code_fit
from irislatch.evaluation.stress.errors import measure_errors
from irislatch.evaluation.stress.indexes import BurrowsWheelerIndex
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.synthetic.calibrated_codes import CalibratedCodes
from irislatch.synthetic.population import templates

ERRORS = ["size", "threshold", "rank1", "fnir", "fpir", "false_positives"]


def test_a_fit_recovers_another_population(monkeypatch):
    monkeypatch.setattr(code_fit, "EYES", 300)
    other = CalibratedCodes(MODEL.model_copy(update={"noise": 0.95, "kinship": 0.4}), seed=3)
    real = code_fit.simulate(other, 300)
    outcomes = [each for sample in (0, 1) for each in templates(other, range(300), sample)]

    def gaps(model):
        figures = code_fit.agreement(real, code_fit.simulate(CalibratedCodes(model), 300))
        return [abs(np.subtract(*figures[name])) for name in ("genuine_mean", "impostor_tail")]

    assert min(gaps(MODEL)) > 0.012 > max(gaps(code_fit.fit_codes(real, outcomes, QUIET)))


def test_the_fit_command(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(code_fit, "EYES", 60)
    write_manifest(tmp_path / "site.csv", render_samples(tmp_path, range(22), 2, (320, 240)))
    assert cli("synth", "fit", "site.csv", "--html", "fit.html").code == 0
    assert cli("synth", "--model", "synthetic.json", "--subjects", 2).code == 0
    assert "image/svg" in (tmp_path / "fit.html").read_text()


def test_stress(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("irislatch.evaluation.stress.errors.TAIL_EYES", 150)
    options = ["--sizes", "50,2e3", "--probes", 50, "--eyes", 2, "--environments", "calibrated,d"]
    options += ["--max-latency", 1e6, "--max-fpir", 1, "--scratch-store", "s.db"]
    result = cli("stress", *options, "--json", "--html", "s.html")
    found = json.loads(result.out)
    small, large, _, hopeless = found["results"]
    assert large["templates"] == 4000
    assert large["threshold"] < small["threshold"]
    assert large["rank1"] > 0.9
    assert hopeless["rank1"] < 0.1
    assert large["fpir_extrapolated"]
    assert found["largest_gallery"] == {"calibrated": 2000, "D": None}
    assert "2,000 people" in (tmp_path / "s.html").read_text()
    with Verifier(tmp_path / "s.db") as verifier:
        assert verifier.subject("synthetic-1999").eyes == ("left", "right")


def test_stress_counts_false_positives(encoder):
    calibration = replace(
        encoder.bundle.manifest.calibration, rates=(1e-15, 0.1), distances=(0.405, 0.405)
    )
    scenario = Scenario(CalibratedCodes(MODEL), 100, 1, 1, 200, calibration)
    found = measure_errors(scenario, Tail(0, 1, 1), QUIET, map)
    assert not found.fpir_extrapolated
    assert found.fpir == found.false_positives / 200
    assert found.fpir > 0.05


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--sizes", "1e10"], "GB of memory"),
        (["--sizes", "ten"], "whole numbers"),
        (["--environments", "E"], "calibrated, A"),
        (["--scratch-store", "real.db"], "must be new"),
    ],
)
def test_stress_refuses_at_once(cli, tmp_path, options, cause):
    (tmp_path / "real.db").write_text("people")
    result = cli("stress", *options)
    assert result.code == 2
    assert cause in result.err
    assert (tmp_path / "real.db").read_text() == "people"


def test_a_cluster_gives_the_local_results_even_if_a_worker_dies(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("irislatch.evaluation.stress.errors.TAIL_EYES", 100)
    monkeypatch.setattr("irislatch.evaluation.stress.errors.SHARD", 200)
    monkeypatch.setattr("irislatch.evaluation.accuracy.evaluate.SHARD", 4)
    write_manifest(tmp_path / "set.csv", render_samples(tmp_path, range(12), 2, (320, 240)))

    def results(*more):
        stressed = json.loads(cli("stress", "--sizes", 4000, "--probes", 100, "--json", *more).out)
        figures = [stressed["results"][0][name] for name in ERRORS]
        return figures, json.loads(cli("evaluate", "set.csv", "--json", *more).out)

    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        options = ["--no-nanny", "--nthreads", "1", "--no-dashboard", "--host", "127.0.0.1"]
        workers = [
            subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) for _ in range(2)
        ]

        def kill_one_at_work():
            until(lambda: len([tasks for tasks in client.processing().values() if tasks]) == 2, 120)
            workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=120)
            threading.Thread(target=kill_one_at_work, daemon=True).start()
            remote = results("--scheduler", cluster.scheduler_address)
            assert workers[0].poll() is not None
        finally:
            for worker in workers:
                worker.kill()
    assert remote == results()


def test_the_papers_experiment(cli, tmp_path):
    result = cli("compare-indexes", "--subjects", 400, "--probes", 60, "--json", "--html", "i.html")
    tau = {
        (each["environment"], each["method"]): each["tau"]
        for each in json.loads(result.out)["results"]
    }
    assert tau["A", "Beacon Guided Search"] > 0.9
    assert tau["D", "Beacon Guided Search"] == pytest.approx(tau["D", "Chance"], abs=0.1)
    assert (tmp_path / "i.html").read_text().count("image/svg") == 4


def test_a_sliding_window_finds_what_sorted_rotations_find():
    row = np.random.default_rng(0).random(64) < 0.5
    rotations = sorted((tuple(np.roll(row, -start)), start) for start in range(64))
    starts = [start for rotation, start in rotations if rotation[:4] == (True, False, True, True)]
    assert starts
    assert sorted(starts) == np.flatnonzero(BurrowsWheelerIndex.patterns(row) == 0b1101).tolist()

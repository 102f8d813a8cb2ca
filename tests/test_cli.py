import io
import json
import subprocess
import sys

import pytest
from PIL import Image

from irislatch import Verifier


@pytest.fixture
def enrolled(cli, eye):
    assert cli("enroll", "s-1", eye(1), eye(1, 1), "--eye", "left").code == 0


@pytest.mark.usefixtures("enrolled")
@pytest.mark.parametrize("command", [("verify", "s-1"), ("identify",)])
def test_exit_codes_and_outcomes(cli, eye, command):
    probes = {(0, "match"): eye(1, 2), (1, "no_match"): eye(2), (3, "retry"): eye(1, openness=0)}
    for (code, outcome), probe in probes.items():
        result = cli(*command, probe, "--json")
        assert (result.code, json.loads(result.out)["outcome"]) == (code, outcome)
        assert cli(*command, probe).out.lower().startswith(outcome.replace("_", " "))


def test_a_bad_capture_is_not_enrolled(cli, eye, tmp_path):
    shut = eye(1, openness=0)
    result = cli("enroll", "s-1", eye(1), shut, "--json")
    answer = json.loads(result.out)
    assert (result.code, answer["outcome"], answer["image"]) == (3, "retry", str(shut))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("enrolled")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "nobody", "EYE"], "Unknown subject 'nobody'"),
        (["verify", "s-1", "nowhere.png"], "nowhere.png: No such file"),
        (["verify", "s-1", "irislatch.db"], "not a JPEG"),
        (["verify", "s-1", "EYE", "--fmr", "0.5"], "false match rate"),
        (["identify", "EYE", "--store", "typo.db"], "no store at typo.db"),
        (["enroll", "s-2", "EYE", "--eye", "middle"], "left or right"),
        (["enroll", "s-2", "EYE", "--store", "no/folder.db"], "no/folder.db"),
        (["enroll", "s-2", "EYE"], "already enrolled"),
        (["erase", "nobody", "--yes"], "Unknown subject"),
        (["evaluate", "."], "No images in"),
        (["train", "nowhere.csv"], "nowhere.csv"),
        (["export", "nowhere"], "neither a finished run"),
    ],
)
def test_errors_are_one_line_and_change_nothing(cli, eye, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(*(eye(1) if word == "EYE" else word for word in arguments))
    assert (result.code, result.out, len(result.err.strip().splitlines())) == (2, "", 1)
    assert cause in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_crash_is_not_a_no_match(cli, eye, monkeypatch):
    monkeypatch.setattr(Verifier, "verify", lambda *_: 1 / 0)
    assert cli("verify", "s-1", eye(1)).code == 2


@pytest.mark.usefixtures("enrolled")
@pytest.mark.parametrize(("typed", "code", "left"), [("y\n", 0, 0), ("n\n", 2, 1), ("", 2, 1)])
def test_erase_asks_first(cli, monkeypatch, typed, code, left):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert cli("erase", "s-1").code == code
    assert len(json.loads(cli("subjects", "--json").out)) == left


def test_ids_are_printed_as_they_are(cli, eye):
    for identity, subject in enumerate(["[bold]x[/bold]", "1e3"]):
        cli("enroll", subject, eye(identity))
        assert f"\n{subject} " in cli("subjects").out


def test_demo(cli, tmp_path):
    attempts = json.loads(cli("demo", "--json").out)["attempts"]
    assert [each["outcome"] for each in attempts] == ["match", "no_match", "retry", "match"]
    pictures = sorted((tmp_path / "irislatch-demo").glob("stage-*.png"))
    assert len(pictures) == 6
    for path in pictures:
        darkest, brightest = Image.open(path).convert("L").getextrema()
        assert brightest - darkest > 100


def test_bench_times_every_interface(cli, monkeypatch):
    monkeypatch.setattr("irislatch.bench.speed.EYES", 3)
    monkeypatch.setattr("irislatch.bench.speed.LARGE_GALLERY_BITS", 4096 * 2000)
    found = json.loads(cli("bench", "--seconds", 0, "--json").out)
    assert len(found["networks"]) == 3
    timed = {each["what"] for each in found["results"]}
    assert timed > {"compare", "Verifier.verify", "process: irislatch verify"}


def test_help_loads_nothing_heavy():
    check = "import sys, irislatch.cli; print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"

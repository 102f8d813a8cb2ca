import io
import json
import subprocess
import sys

import pytest
from PIL import Image

from irislatch import IrisError, Verifier
from irislatch.inference.bundle import Bundle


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
        (["verify", "s-1", "EYE", "--fmr", "0.5"], "fmr: "),
        (["identify", "EYE", "--store", "typo.db"], "no store at"),
        (["enroll", "s-2", "EYE", "--eye", "middle"], "left or right"),
        (["enroll", "s-2", "EYE", "--store", "no/folder.db"], "no/folder.db"),
        (["erase", "nobody", "--yes"], "Unknown subject"),
        (["evaluate", "."], "No images in"),
        (["enroll-all", "."], "No images in"),
        (["enroll", "s-2", "."], "No images in"),
        (["enroll", "s-2", "EYE", "--expires", "01/02/2030"], "An expiry is like"),
        (["enroll", "s-2"], "Give an image after the ID 's-2', or --camera"),
        (["demo", "--out", "irislatch.db/pictures"], "irislatch.db/pictures"),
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


@pytest.mark.usefixtures("enrolled")
def test_a_duplicate_is_an_error_that_only_the_log_keeps(cli, eye):
    before = cli("subjects").out
    result = cli("enroll", "s-2", eye(1))
    assert (result.code, "already enrolled" in result.err) == (2, True)
    assert cli("subjects").out == before
    assert "refused" in cli("audit").out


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
    answers = [each["reason"] or each["outcome"] for each in attempts]
    assert answers == ["match", "no_match", "not_live", "no_eye", "match"]
    pictures = sorted((tmp_path / "irislatch-demo").glob("stage-*.png"))
    assert len(pictures) == 6
    for path in pictures:
        darkest, brightest = Image.open(path).convert("L").getextrema()
        assert brightest - darkest > 100


def test_bulk_enrollment_reports_failures_and_can_run_again(cli, eye, tmp_path):
    rows = [("007", eye(1)), ("007", eye(1, 1)), ("007", eye(2)), ("alias", eye(1, 2))]
    rows += [
        ("shut", eye(3, openness=0)),
        ("lost", "nowhere.png"),
        ("tie", eye(4)),
        ("tie", eye(5)),
    ]
    lines = [f"{path};{subject};L" for subject, path in rows]
    (tmp_path / "people.csv").write_text("\n".join(["Path;Subject;Eye", *lines]))
    first, second = (cli("enroll-all", "people.csv", "--json") for _ in range(2))
    failed = [each["subject"] for each in json.loads(first.out)["failures"]]
    assert (first.code, failed) == (3, ["007", "alias", "shut", "lost", "tie", "tie"])
    assert json.loads(second.out) == json.loads(first.out) | {"enrolled": 0, "unchanged": 1}
    assert [(s["subject"], s["templates"]) for s in json.loads(cli("subjects", "--json").out)] == [
        ("007", 2)
    ]


def test_a_repeated_bulk_enrollment_undoes_no_amendment(cli, eye, tmp_path):
    (tmp_path / "people.csv").write_text(f"path,subject,eye\n{eye(1)},s-1,left")
    enroll = "enroll-all", "people.csv", "--consent", "v1", "--expires", "2099-01-01"
    cli(*enroll)
    assert json.loads(cli("show", "s-1", "--json").out)["expires_at"].startswith("2099")
    amended = cli("amend", "s-1", "--consent", "v2", "--expires", "2050-06-01", "--json").out
    assert (cli(*enroll).code, cli("show", "s-1", "--json").out) == (0, amended)


def test_one_persons_folder_is_not_taken_for_two_people(cli, eye, tmp_path):
    for number, side in enumerate("LR"):
        (tmp_path / "007" / side).mkdir(parents=True)
        (tmp_path / "007" / side / f"S7{side}01.png").write_bytes(eye(number).read_bytes())
    assert "name eyes, and not people" in cli("enroll-all", "007").err


@pytest.mark.parametrize(
    "words", ["audit --csv", "synth --out", "stress --html", "synth fit . --out"]
)
def test_no_output_replaces_the_store_or_its_key(cli, tmp_path, words):
    cli("init")
    for file in (tmp_path / "irislatch.db", tmp_path / "irislatch.db.key"):
        before, refused = file.read_bytes(), cli(*words.split(), file)
        assert (refused.code, "already exists" in refused.err) == (2, True)
        assert file.read_bytes() == before


def test_a_bundle_replaces_only_its_own_weights(tmp_path):
    for _ in range(2):
        Bundle.load("paper").save(tmp_path)
    with pytest.raises(IrisError, match="other weights"):
        Bundle.load("default").save(tmp_path)
    assert Bundle.load(tmp_path) == Bundle.load("paper")


def test_doctor_says_why_the_door_stays_shut_and_blames_no_healthy_store(cli, tmp_path):
    cli("init")
    (tmp_path / "irislatch.toml").write_text(
        'precision = "fp16"\nbundle = "paper"\ncamera = "demo"\n'
        'webhook_url = "http://127.0.0.1:9/"\nwebhook_secret = "sixteen characters"'
    )
    checks = {each["name"]: each for each in json.loads(cli("doctor", "--json").out)["checks"]}
    assert (checks["backend"]["ok"], checks["store"]["ok"]) == (False, True)
    assert "webhook_from_recordings" in checks["door"]["detail"]


def test_bench_times_every_interface(cli, monkeypatch):
    monkeypatch.setattr("irislatch.evaluation.speed.benchmark.EYES", 4)
    monkeypatch.setattr("irislatch.evaluation.speed.benchmark.SET_IMAGES", 6)
    monkeypatch.setattr("irislatch.evaluation.speed.service.CLIENTS", 2)
    parts = "encode,match,store,command,service,camera,batch,scale"
    result = cli("bench", "--seconds", 0, "--large", 50, "--only", parts, "--json")
    timed = {each["what"].split(",")[0] for each in json.loads(result.out)["results"]}
    assert timed > {"compare", "Verifier.verify", "irislatch verify", "POST /v1/verify", "camera"}
    assert timed > {"irislatch store import", "GET /v1/kiosk/view", "enroll-all"}


@pytest.mark.usefixtures("enrolled")
@pytest.mark.parametrize("words", [["verify", "s-1"], ["identify"], ["enroll", "s-1", "--add"]])
def test_one_call_to_a_small_store_loads_no_numba(eye, words):
    command = [sys.executable, "-X", "importtime", "-m", "irislatch", *words, eye(1, 1)]
    imported = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert ("onnxruntime" in imported, "numba" in imported) == (True, False)


def test_help_loads_nothing_heavy():
    check = "import sys, irislatch.cli; print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"

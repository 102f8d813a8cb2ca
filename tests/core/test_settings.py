import json
from pathlib import Path

import pytest

from helpers.serving import running
from irislatch import Encoder, IrisError, compare
from irislatch.core.settings import Settings


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = tmp_path / "site.toml"
    file.write_text('\ufeffstore = "data/a.db"\r\nport = 1\r\nfmr = 1e-5\r\ncamera = 0\r\n')
    monkeypatch.setenv("IRISLATCH_CONFIG", str(file))
    monkeypatch.setenv("IRISLATCH_PORT", "2")
    monkeypatch.setenv("IRISLATCH_FMR", "1e-7")
    settings = Settings.load(port=3, host=None)
    assert (settings.port, settings.fmr, settings.camera) == (3, 1e-7, "0")
    assert (settings.store, settings.host) == (tmp_path / "data/a.db", "127.0.0.1")
    assert Settings.load(store=Path("b.db")).store == Path("b.db")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("prot = 80", "prot: there is no such setting or option"),
        ("port = 70000", "port: "),
        ("port = true", "port: it must be a number"),
        ("fmr = nan", "fmr: "),
        ("fmr = 0.5", "fmr: "),
        ('backend = "cuda"', "backend: "),
        ('webhook_url = "http://door.example/open"', "webhook_url: "),
        ('webhook_url = "file:///open"', "webhook_url: "),
        ('webhook_secret = "hunter2"', "webhook_secret: "),
        ("store = kiosk.db", "line 1"),
    ],
)
def test_a_bad_setting_is_refused_by_name(cli, tmp_path, line, cause):
    (tmp_path / "irislatch.toml").write_text(line)
    result = cli("subjects")
    assert (result.code, cause in result.err, "irislatch.toml" in result.err) == (2, True, True)
    assert "hunter2" not in result.err


def test_an_unknown_variable_or_missing_file_is_refused(cli, monkeypatch):
    assert "nowhere.toml" in cli("--config", "nowhere.toml", "subjects").err
    monkeypatch.setenv("IRISLATCH_STROE", "kiosk.db")
    with pytest.raises(IrisError, match="stroe"):
        Settings.load()


@pytest.mark.parametrize(("nudge", "outcome"), [(0, "match"), (-1e-12, "no_match")])
def test_a_score_on_the_threshold_matches_everywhere(
    cli, store, eye, encoder, monkeypatch, nudge, outcome
):
    distance = compare(encoder.encode(eye(1)), encoder.encode(eye(1, 2))).distance
    first, second = eye(1).read_bytes(), eye(1, 2).read_bytes()
    with running(store) as service:
        service.verifier.enroll("s-1", eye(1))
        monkeypatch.setattr(Encoder, "threshold", lambda *_: distance + nudge)
        answers = [
            vars(service.verifier.verify("s-1", second)),
            vars(service.verifier.identify(second)),
            json.loads(cli("verify", "s-1", eye(1, 2), "--store", store, "--json").out),
            service.verify.post("/v1/identify", content=second).json(),
            service.verify.post("/v1/compare", files={"first": first, "second": second}).json(),
        ]
    assert {answer["outcome"] for answer in answers} == {outcome}


def test_doctor(cli, eye, tmp_path):
    def problems(*options):
        result = cli("doctor", "--json", *options)
        found = [each for each in json.loads(result.out)["checks"] if not each["ok"]]
        assert (result.code, all(each["remedy"] for each in found)) == (2 * bool(found), True)
        return [each["name"] for each in found]

    assert (problems(), list(tmp_path.iterdir())) == ([], [])
    cli("enroll", "s-1", eye(1))
    (tmp_path / "irislatch.db.key").chmod(0o644)
    assert problems("--camera", "nowhere") == ["key", "camera"]
    (tmp_path / "irislatch.db.key").unlink()
    assert problems() == ["key", "store"]

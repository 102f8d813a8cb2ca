import json
import subprocess
import sys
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
        ("PORT = 80", "PORT: there is no such setting or option"),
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
    assert result.code == 2
    assert cause in result.err
    assert "irislatch.toml" in result.err
    assert "hunter2" not in result.err


def test_an_unknown_variable_or_missing_file_is_refused(cli, monkeypatch):
    assert "nowhere.toml" in cli("--config", "nowhere.toml", "subjects").err
    monkeypatch.setenv("IRISLATCH_STROE", "kiosk.db")
    with pytest.raises(IrisError, match="stroe"):
        Settings.load()


def test_a_bad_value_is_traced_to_its_source_even_if_overridden(monkeypatch):
    with pytest.raises(IrisError, match="in the options: port"):
        Settings.load(port=-1)
    monkeypatch.setenv("IRISLATCH_PORT", "2")
    with pytest.raises(IrisError, match="in the options: port"):
        Settings.load(port=-1)
    monkeypatch.setenv("IRISLATCH_PORT", "eighty")
    with pytest.raises(IrisError, match=r"in the environment .*: port"):
        Settings.load(port=80)


def test_variables_may_be_empty_or_hold_lists(monkeypatch):
    for name in ("IRISLATCH_CONFIG", "IRISLATCH_PORT", "IRISLATCH_STROE"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("irislatch_camera", "0")
    monkeypatch.setenv("IRISLATCH_HOST_NAMES", "gate, gate.example")
    assert Settings.load() == Settings(host_names=("gate", "gate.example"))


def test_a_default_value_overrides_like_any_other(tmp_path, monkeypatch):
    file = tmp_path / "site.toml"
    secret = "sixteen characters"
    text = f'webhook_from_recordings = true\nwebhook_secret = "{secret}"\nbundle = "./mine"'
    file.write_text(text, encoding="utf-16")
    monkeypatch.setenv("IRISLATCH_WEBHOOK_FROM_RECORDINGS", "false")
    assert Settings.load(file) == Settings(webhook_secret=secret, bundle=str(tmp_path / "mine"))


def test_settings_built_in_code_read_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "irislatch.toml").write_text('store = "real.db"')
    monkeypatch.setenv("IRISLATCH_CAMERA", "0")
    assert Settings.load() == Settings(store="real.db", camera="0")
    assert Settings().store == Path("irislatch.db")
    assert Settings().camera is None


def test_options_alone_do_not_import_pydantic_settings(tmp_path):
    program = (
        "import sys; from irislatch.core.settings import Settings; Settings.load(port=1);"
        "assert 'pydantic_settings' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("nudge", "outcome"), [(0, "match"), (-1e-12, "no_match")])
def test_a_score_on_the_threshold_matches_everywhere(
    cli, store, eye, encoder, monkeypatch, nudge, outcome
):
    distance = compare(encoder.encode(eye(1)), encoder.encode(eye(1, 2))).distance
    first = eye(1).read_bytes()
    second = eye(1, 2).read_bytes()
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
        assert result.code == (2 if found else 0)
        assert all(each["remedy"] for each in found)
        return [each["name"] for each in found]

    assert problems() == []
    assert list(tmp_path.iterdir()) == []
    cli("enroll", "s-1", eye(1))
    (tmp_path / "irislatch.db.key").chmod(0o644)
    assert problems("--camera", "nowhere") == ["key", "camera"]
    (tmp_path / "irislatch.db.key").unlink()
    assert problems() == ["key", "store"]

import io
import os
import sys
import time
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import settings
from PIL import Image

from helpers.cameras import Webcam
from irislatch import Encoder, Verifier
from irislatch.cli import main
from irislatch.store.key import Key
from irislatch.synthetic.eyes import Shot, render_eye

for name in [name for name in os.environ if name.startswith("IRISLATCH_")]:
    del os.environ[name]  # they may name a real store or door

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def encoder():
    return Encoder()


@pytest.fixture(scope="session")
def eye(tmp_path_factory):
    """eye(identity, take, **changes to the shot) is the path of a rendered picture."""
    folder = tmp_path_factory.mktemp("eyes")

    @cache
    def picture(identity, take=0, **changes):
        shot = {"seed": take, "tilt": 3 * take, "dilation": 0.36 + 0.04 * take} | changes
        path = folder / f"{identity}-{take}-{picture.cache_info().misses}.png"
        Image.fromarray(render_eye(identity, Shot(**shot)).image).save(path, compress_level=1)
        return path

    return picture


@pytest.fixture
def store(tmp_path):
    return tmp_path / "kiosk.db"


@pytest.fixture
def verifier(store):
    with Verifier(store) as verifier:
        yield verifier


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in an empty folder, through the real entry point."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["irislatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture
def clock(monkeypatch):
    """The stores' wall clock, standing still at `clock.now`."""
    clock = SimpleNamespace(now=float(int(time.time())))
    monkeypatch.setattr("irislatch.store.clock.time", SimpleNamespace(time=lambda: clock.now))
    return clock


@pytest.fixture
def webcam(monkeypatch):
    """It is camera 0."""
    monkeypatch.setattr("cv2.VideoCapture", camera := Webcam())
    return camera


@pytest.fixture
def site_key(tmp_path):
    Key.create(path := tmp_path / "site.key")
    return path


@pytest.fixture
def kiosk(tmp_path):
    """kiosk(name) is a verifier on a store of that name."""
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(Verifier(tmp_path / f"{name}.db"))


@pytest.fixture
def export(site_key):
    def write(verifier, since=0):
        verifier.admin.export_changes(file := io.BytesIO(), site_key, since)
        return file.getvalue()

    return write


@pytest.fixture
def take(site_key):
    return lambda verifier, data: verifier.admin.import_changes(io.BytesIO(data), site_key)


@pytest.fixture
def send(export, take):
    """send(source, target) passes on what is new, as a sync does."""

    def one_way(source, target):
        since = source.admin.read_by(target.admin.position())
        return take(target, export(source, since))

    return one_way

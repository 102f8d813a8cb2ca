"""A bundle with no guard of its own runs the default bundle's."""

import shutil

import pytest

from irislatch import IrisError
from irislatch.inference import bundle as bundles
from irislatch.inference.bundle import GUARD, MANIFEST, Bundle, bundle_folder, graph_name


@pytest.fixture(scope="module")
def unguarded():
    return Bundle.load("v1")


def ship_only(guard, folder, monkeypatch):
    """Make the default bundle a folder with nothing but its manifest and this guard."""
    for name in (MANIFEST, guard):
        shutil.copy(bundle_folder("default") / name, folder)
    monkeypatch.setattr(bundles, "_shipped_folder", {"default": folder}.get)


@pytest.mark.parametrize("precision", bundles.PRECISIONS)
def test_only_the_guard_of_the_default_bundle_is_read(unguarded, precision, tmp_path, monkeypatch):
    expected = Bundle.load("default").graph(GUARD, precision)
    ship_only(graph_name(GUARD, precision), tmp_path, monkeypatch)
    assert unguarded.graph_to_run(GUARD, precision) == expected


def test_a_damaged_or_missing_default_guard_is_refused(unguarded, tmp_path, monkeypatch):
    ship_only(GUARD, tmp_path, monkeypatch)
    (tmp_path / GUARD).write_bytes(b"not the guard")
    with pytest.raises(IrisError, match=f"{GUARD} is damaged"):
        unguarded.graph_to_run(GUARD, "fp32")
    (tmp_path / GUARD).unlink()
    with pytest.raises(IrisError, match=f"{GUARD}: No such file"):
        unguarded.graph_to_run(GUARD, "fp32")

from dataclasses import replace

import pytest

from irislatch.datasets.manifest import write_manifest
from irislatch.datasets.rendered import render_samples


def render_site(folder, eyes):
    """A site's own images: subject and eye labels, and nothing else."""
    samples = render_samples(folder, range(100, 100 + eyes), 2, (320, 240))
    write_manifest(folder / "site.csv", [replace(s, mask=None, boundaries=None) for s in samples])
    return folder / "site.csv"


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return render_site(tmp_path_factory.mktemp("site"), eyes=60)


@pytest.fixture(scope="session")
def small_manifest(tmp_path_factory):
    return render_site(tmp_path_factory.mktemp("small-site"), eyes=10)

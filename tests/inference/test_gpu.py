"""The GPU backend. With REAL_GPU=1, those that take `gpu` run on hardware; else on stand-ins."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from helpers.codes import FORMAT, noisy_copy, random_template
from helpers.paths import HELPERS
from irislatch import Encoder, Gallery, IrisError, Verifier, compare
from irislatch.core.template import CodeFormat
from irislatch.inference.bundle import SHIPPED, Bundle
from irislatch.inference.engine_builder import build_engine
from irislatch.inference.engine_cache import cache_folder
from irislatch.inference.engines import TOLERANCES
from irislatch.matching import cuda_blocks, gallery

SHIPPED_PRECISIONS = [p for p in TOLERANCES if p in Bundle.load().precisions]


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    names = ["tensorrt", "pycuda", "pycuda.driver", "pycuda.compiler"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(HELPERS / "stand_ins")
    for name in names:
        monkeypatch.delitem(sys.modules, name, raising=False)
    trt, _, cuda, _ = map(importlib.import_module, names)
    yield SimpleNamespace(trt=trt, cuda=cuda)
    for name in names:
        del sys.modules[name]
    assert not any([cuda._allocations, cuda._pinned, cuda._contexts]), "something was not freed"


@pytest.fixture
def gpu(request):
    return None if os.environ.get("REAL_GPU") else request.getfixturevalue("stand_in")


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("precision", SHIPPED_PRECISIONS)
def test_templates_agree_with_the_cpu_from_many_threads(encoder, eye, precision):
    pictures = [eye(n) for n in range(4)]
    with Encoder(backend="tensorrt", precision=precision) as fast, ThreadPoolExecutor(4) as pool:
        assert fast.backend.startswith("TensorRT")
        templates = list(pool.map(fast.encode, pictures))
    for picture, template in zip(pictures, templates, strict=True):
        assert compare(template, encoder.encode(picture)).distance < 0.03


@pytest.mark.usefixtures("gpu")
def test_one_setting_moves_a_store_to_the_gpu(store, eye):
    with Verifier(store) as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(store, backend="tensorrt") as verifier:
        verifier.enroll("s-2", eye(2))
        assert [verifier.identify(eye(n, 1)).subject for n in (1, 2, 3)] == ["s-1", "s-2", None]
        verifier.erase("s-1")
        assert verifier.identify(eye(1, 1)).outcome == "no_match"


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("format", [FORMAT, CodeFormat(FORMAT.id, (3, 13, 70), 10, 0)])
def test_the_kernel_equals_the_cpu(format, monkeypatch):
    monkeypatch.setattr(gallery, "EXACT_UP_TO", 0)
    monkeypatch.setattr(cuda_blocks, "SEGMENT_BLOCKS", 2)
    monkeypatch.setattr(cuda_blocks, "BATCH_BLOCKS", 2)
    rng = np.random.default_rng(0)
    probe = random_template(rng, format)
    cpu = Gallery()
    with Gallery(backend="tensorrt") as fast:
        for key in range(2500):
            if key % 300 == 299:
                template = noisy_copy(rng, probe, key / 7000, key // 300 - 4)
            else:
                template = random_template(rng, format, valid=rng.uniform(0.05, 1))
            for each in (cpu, fast):
                each.add(key, template)
        assert cpu.remove(599) == 1
        assert fast.remove(599) == 1
        assert np.array_equal(fast.distances(probe), cpu.distances(probe))
        for within in (0.2, 0.27, 0.32):
            assert fast.search(probe, 9, within=within) == cpu.search(probe, 9, within=within)


def test_buffers_are_allocated_once(stand_in, eye):
    with Encoder(backend="tensorrt") as fast:
        before = set(stand_in.cuda._allocations), set(stand_in.cuda._pinned)
        fast.encode(eye(1))
        assert (set(stand_in.cuda._allocations), set(stand_in.cuda._pinned)) == before
    with pytest.raises(IrisError, match="closed"):
        fast.encode(eye(1))


def test_engines_are_cached_and_rebuilt_when_damaged_or_stale(stand_in, cli):
    def builds():
        stand_in.trt._builds.clear()
        assert "TensorRT" in json.loads(cli("build-engine", "--json").out)["backend"]
        return len(stand_in.trt._builds)

    assert [builds(), builds()] == [5, 0]
    engine = next(cache_folder().iterdir())
    engine.write_bytes(engine.read_bytes()[:-1])
    assert [builds(), builds()] == [1, 0]
    stand_in.trt.__version__ = "11.4.0"
    assert builds() == 5
    stand_in.cuda.Device.name = lambda _: "Another GPU"
    assert builds() == 5


@pytest.mark.parametrize("spoil", [lambda out: out * np.nan, lambda out: out * 0.9, np.zeros_like])
def test_an_engine_that_disagrees_is_refused_and_not_cached(stand_in, spoil):
    stand_in.trt._spoil = spoil
    with pytest.raises(IrisError, match="differs from ONNX Runtime"):
        Encoder(backend="auto")
    assert not cache_folder().exists()


def test_with_no_gpu_auto_is_the_cpu_and_tensorrt_an_error(stand_in, cli, eye, monkeypatch):
    stand_in.cuda._has_gpu = False
    assert "CPU" in Encoder(backend="auto").backend
    monkeypatch.setenv("IRISLATCH_BACKEND", "tensorrt")
    for command in (["build-engine"], ["enroll", "s-1", eye(1)], ["doctor"]):
        result = cli(*command)
        assert result.code == 2
        assert "needs an NVIDIA GPU" in result.out + result.err


def test_a_missing_library_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    result = cli("build-engine")
    assert result.code == 2
    assert "needs tensorrt" in result.err


@pytest.mark.parametrize("name", SHIPPED)
def test_a_real_tensorrt_builds_every_shipped_graph(name):
    trt = pytest.importorskip("tensorrt_rtx")
    for graph in (each for file, each in Bundle.load(name).networks.items() if "uint8" not in file):
        assert len(build_engine(trt, graph)) > 100_000
    with pytest.raises(IrisError, match="cannot read the network"):
        build_engine(trt, b"no graph")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("architecture", ["sm_87", "sm_90", "sm_110"])
def test_the_kernel_compiles_without_spilling(architecture, tmp_path):
    if architecture not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip("this nvcc is too old for it")
    options = [*cuda_blocks.compiler_options(FORMAT), "-Xptxas=-v", "-o", tmp_path / "kernel.cubin"]
    command = ["nvcc", "--cubin", f"-arch={architecture}", *options, cuda_blocks.SOURCE]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert log.count(" 0 bytes stack frame, 0 bytes spill stores") == 2

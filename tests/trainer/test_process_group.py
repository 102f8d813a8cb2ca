import os
import subprocess
import sys
from pathlib import Path

import torch

from irislatch_trainer.networks.weights import Weights

TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]
STAGES = ["locator", "locator-again", "mask-net", "feat-net", "hard-eyes", "guard", "attack-net"]


def test_two_processes_train_one_model(small_manifest, tmp_path):
    script = Path(__file__).with_name("recorded_training.py")
    subprocess.run(
        [sys.executable, *TORCHRUN, script, small_manifest],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    for stage in STAGES:
        first = torch.load(tmp_path / f"{stage}-0.pt")
        second = torch.load(tmp_path / f"{stage}-1.pt")
        assert_gradients_are_averaged(first, second)
        assert_only_the_strangers_differ(first["state"], second["state"])
    saved = Weights.load(tmp_path / "run").guard.state_dict()
    torch.testing.assert_close(saved, torch.load(tmp_path / "guard-1.pt")["state"], rtol=0, atol=0)


def assert_gradients_are_averaged(first, second):
    assert any(not own.equal(second["own"][name]) for name, own in first["own"].items())
    mean = {name: (own + second["own"][name]) / 2 for name, own in first["own"].items()}
    torch.testing.assert_close(first["applied"], mean, rtol=1e-5, atol=1e-12)
    torch.testing.assert_close(second["applied"], mean, rtol=1e-5, atol=1e-12)


def assert_only_the_strangers_differ(first, second):
    assert any("running_mean" in name for name in first)
    for name in first:
        if name.endswith("strangers.bits"):
            # Their sums tell the kept templates apart. Places not yet filled are all zero.
            ours = set(first[name].sum((1, 2)).tolist())
            theirs = set(second[name].sum((1, 2)).tolist())
            assert len(ours) > 1
            assert ours & theirs == {0}
        elif "strangers" not in name:
            assert first[name].equal(second[name]), name

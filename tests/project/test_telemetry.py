"""No dependency reports to its maker."""

import os
import subprocess
import sys

import pytest

NO_NETWORK = ["unshare", "--map-root-user", "--net"]  # so that a failure here leaks nothing
# The file appears only in builds that have telemetry, so the order is checked as well.
WATCH = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
sys.addaudithook(watch)
"""


@pytest.mark.parametrize(
    "program",
    [
        "from irislatch import Encoder; Encoder()",
        "from irislatch.cli import app; app(['init'], standalone_mode=False)",
        "import irislatch_deploy.lighter_graphs",
        "import pickle; pickle.loads(b'cirislatch.encoding.encoder\\nEncoder\\n(tR.')",
    ],
    ids=["library", "command", "deploy", "worker"],
)
def test_onnx_runtime_keeps_no_device_id(tmp_path, program):
    if subprocess.run(["env", *NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    (home := tmp_path / "home").mkdir()
    script = f"{WATCH}\n{program}\nassert 'onnxruntime' in sys.modules"
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    command = [*NO_NETWORK, sys.executable, "-c", script]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)
    assert list(home.rglob("*")) == []

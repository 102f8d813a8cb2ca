"""Turn a training run into what a device runs. Needs the `train` extra."""

import irislatch  # noqa: F401  (it turns ONNX Runtime's telemetry off, so it must load first)

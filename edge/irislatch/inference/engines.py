"""A bundle's TensorRT engines: from the cache, or built and checked against ONNX Runtime."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from irislatch.core.errors import BackendError
from irislatch.core.gpu import Gpu, require
from irislatch.inference.bundle import MASK_NET, Bundle
from irislatch.inference.check_inputs import check_inputs
from irislatch.inference.engine_builder import build_engine
from irislatch.inference.engine_cache import CachedEngine
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.inference.tensorrt_runner import StaleEngine, TensorRtRunner

OLDEST_TENSORRT = (10, 3)
# The root mean square difference from ONNX Runtime, over that of its output. FP32 allows for TF32.
TOLERANCES = {"fp32": 0.01, "fp16": 0.03, "int8": 0.12}


class Engines:
    def __init__(self, bundle: Bundle, graphs: Mapping[str, bytes], precision: str) -> None:
        if precision not in TOLERANCES:
            raise BackendError(f"TensorRT runs {', '.join(TOLERANCES)}, not {precision}")
        trt = require("tensorrt", "Use JetPack's, or install irislatch's `gpu` extra")
        if tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST_TENSORRT:
            raise BackendError(
                f"The tensorrt backend needs TensorRT 10.3 or later, not {trt.__version__}"
            )
        self._trt = trt
        self._bundle = bundle
        self._precision = precision
        self._gpu = Gpu()
        self.name = f"TensorRT {trt.__version__} on {self._gpu.name}"
        self.runners: list[TensorRtRunner] = []
        try:
            for name, graph in graphs.items():
                self._load(name, graph)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        def release() -> None:
            while self.runners:
                self.runners.pop().release()

        self._gpu.close(release)

    def _load(self, name: str, graph: bytes) -> None:
        trt = self._trt
        gpu = self._gpu
        cached = CachedEngine.of(graph, self._precision, trt.__version__, gpu.name)
        cached_plan = cached.read()
        if cached_plan:
            with suppress(StaleEngine):
                self.runners.append(gpu.run(lambda: TensorRtRunner(trt, gpu, cached_plan)))
                return
        plan = gpu.run(lambda: build_engine(trt, graph))
        runner = gpu.run(lambda: TensorRtRunner(trt, gpu, plan))
        self.runners.append(runner)  # before the check, so that `close` frees it
        self._require_agreement(name, graph, runner)
        cached.write(plan)

    def _require_agreement(self, name: str, graph: bytes, runner: TensorRtRunner) -> None:
        reference = OnnxRunner(graph, threads=1)
        for inputs in self._inputs[name]:
            expected = reference(*inputs)
            actual = runner(*inputs)
            error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
            if not error <= TOLERANCES[self._precision]:  # NaN too
                raise BackendError(
                    f"The {self._precision} engine of {name} differs from ONNX Runtime by"
                    f" {error:.2g}, so it is not used"
                )

    @cached_property
    def _inputs(self) -> Mapping[str, list[tuple[np.ndarray, ...]]]:
        manifest = self._bundle.manifest
        mask_net = OnnxRunner(self._bundle.graph(MASK_NET), 1)
        return check_inputs(manifest.strip_shape, manifest.glance_size, mask_net)

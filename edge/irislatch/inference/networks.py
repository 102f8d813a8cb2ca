"""A bundle's networks, ready to run on a backend, and checked to respond to their input."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.core.errors import IrisError
from irislatch.core.gpu import choose_backend
from irislatch.inference.bundle import CHECKS, GUARD, NETWORKS, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.vision.binarize import binarize
from irislatch.vision.guard import COVERED
from irislatch.vision.surround import split_detail, surround_points

Runner = Callable[..., np.ndarray]  # from gray images to the maps of the network's output
MAX_AGREEMENT = 0.9  # of the code bits of two unrelated strips


class Networks:
    def __init__(
        self, bundle: Bundle, backend: str, precision: str, threads: int, liveness: bool
    ) -> None:
        runners: Sequence[Runner]
        self.backend = choose_backend(backend)
        self._engines = None
        if precision == "auto":
            has_cpu_form = self.backend == "cpu" and "uint8" in bundle.precisions
            precision = "uint8" if has_cpu_form else "fp32"
        self.precision = precision
        needed = NETWORKS + (CHECKS if liveness else (GUARD,))
        graphs = {network: bundle.graph_to_run(network, precision) for network in needed}
        if self.backend == "tensorrt":
            from irislatch.inference.engines import Engines

            self._engines = Engines(bundle, graphs, precision)
            runners = self._engines.runners
            name = self._engines.name
        else:
            runners = [OnnxRunner(each, threads) for each in graphs.values()]
            name = "ONNX Runtime on the CPU"
        self.name = f"{name}, {precision}"
        self.locator: Runner = runners[0]
        self.mask_net: Runner = runners[1]
        self.feat_net: Runner = runners[2]
        self.guard: Runner = runners[3]
        self.attack_net: Runner | None = runners[4] if liveness else None
        try:
            self._require_distinct_outputs(bundle)
            self._require_guard_sees_bands()
        except IrisError:
            self.close()
            raise

    def close(self) -> None:
        if self._engines:
            self._engines.close()

    def _require_distinct_outputs(self, bundle: Bundle) -> None:
        """Networks that give one answer whatever they see would match everyone with everyone."""
        manifest = bundle.manifest
        rng = np.random.default_rng(0)
        masks = []
        codes = []
        for pattern in rng.uniform(0.3, 0.7, (2, 16, 96)).astype(np.float32):
            strip = cv2.resize(pattern, manifest.strip_shape[::-1])
            masks.append(self.mask_net(strip)[0])
            clear = 0 * masks[-1] + 1  # keeps a NaN, for `binarize` to refuse
            features = self.feat_net(strip, clear)
            codes.append(binarize(features, clear, manifest.binarization, manifest.code).code)
        if np.array_equal(masks[0], masks[1]) or np.mean(codes[0] == codes[1]) > MAX_AGREEMENT:
            raise IrisError("The bundle's networks give the same output for different eyes")

    def _require_guard_sees_bands(self) -> None:
        _, y = surround_points(Boundaries(Ellipse(0, 0, 40), Ellipse(0, 0, 100)))
        foreign = self.guard(*split_detail(100 + 10 * np.sin(y / 3)))[0]
        if not foreign.mean() > COVERED:  # NaN too
            raise IrisError("The bundle's guard does not see plain bands; train it for longer")

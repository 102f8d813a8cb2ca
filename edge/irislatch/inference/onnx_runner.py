"""Run one network on the CPU."""

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from irislatch.core.errors import IrisError


class OnnxRunner:
    def __init__(self, graph: bytes, threads: int) -> None:
        if threads < 1:
            raise IrisError(f"threads must be at least 1, not {threads}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # reusing freed buffers keeps them in the cache
        # A session that spins between frames takes the cores from the next one.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base of their own
            raise IrisError(f"ONNX Runtime cannot load the bundle's network: {error}") from error
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, *images: np.ndarray) -> np.ndarray:
        """The output's maps for one set of gray images. A graph may take only the first."""
        feed = {name: image[None, None] for name, image in zip(self._inputs, images, strict=False)}
        try:
            return self._session.run(None, feed)[0][0]
        except InvalidArgument as error:
            raise IrisError(f"The bundle's network does not fit its manifest: {error}") from error

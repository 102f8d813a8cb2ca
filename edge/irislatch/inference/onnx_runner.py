"""Run one network on the CPU."""

import numpy as np
import onnxruntime

from irislatch.errors import IrisError


class OnnxRunner:
    def __init__(self, graph: bytes, threads: int) -> None:
        if threads < 1:
            raise IrisError(f"threads must be at least 1, not {threads}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # A session that spins between frames takes the cores from the next one.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        """The outputs for one gray image, without their batch axis."""
        return [output[0] for output in self._session.run(None, {self._input: image[None, None]})]

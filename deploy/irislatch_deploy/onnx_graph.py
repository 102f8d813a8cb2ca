"""One torch network as one ONNX file, checked against the original."""

import io
import warnings
from collections.abc import Callable

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from irislatch.core.errors import IrisError
from irislatch.inference.onnx_runner import OnnxRunner

OPSET = 17  # the newest that every supported TensorRT reads correctly
TOLERANCE = 2e-3  # of the largest output


class Graph(nn.Module):
    """A network with the last steps that the runtime expects of it."""

    def __init__(self, network: nn.Module, apply: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network = network
        self._apply_network = apply
        self.eval()

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._apply_network(self.network, *inputs)

    def to_onnx(self, inputs: dict[str, Tensor], output: str) -> bytes:
        """The batch size stays open, and so does the size of the locator's view."""
        open_axes = {0: "batch"} | ({2: "rows", 3: "columns"} if "view" in inputs else {})
        graph = io.BytesIO()
        with warnings.catch_warnings():
            # The newer exporter starts at opset 18, so the deprecated one is the right one.
            warnings.simplefilter("ignore", DeprecationWarning)
            # The sizes that tracing freezes are those of strips, which never vary.
            warnings.simplefilter("ignore", torch.jit.TracerWarning)
            warnings.filterwarnings("ignore", "Constant folding")
            torch.onnx.export(
                self,
                tuple(inputs.values()),
                graph,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=[output],
                dynamic_axes=dict.fromkeys(inputs, open_axes) | {output: {0: "batch"}},
                opset_version=OPSET,
                dynamo=False,
            )
        onnx.checker.check_model(graph.getvalue(), full_check=True)
        return graph.getvalue()

    def check(self, exported: bytes, inputs: dict[str, Tensor]) -> float:
        """How far ONNX Runtime's outputs are from torch's. Raises if that is too far."""
        runner = OnnxRunner(exported, threads=1)
        expected = self(*inputs.values()).numpy()
        actual = list(map(runner, *(batch[:, 0].numpy() for batch in inputs.values())))
        error = float(np.abs(actual - expected).max() / max(np.abs(expected).max(), 1))
        if not error <= TOLERANCE:
            raise IrisError(
                f"The ONNX graph differs from torch by {error:.2g}; nothing was written"
            )
        return error

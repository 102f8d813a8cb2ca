"""One torch network as one ONNX file, checked against the original."""

import io
import warnings

import numpy as np
import onnx
import torch
from torch import nn

from irislatch.errors import IrisError
from irislatch.inference.onnx_runner import OnnxRunner

OPSET = 17  # the newest that every supported TensorRT reads correctly
TOLERANCE = 2e-3


def to_onnx(network: nn.Module, example: np.ndarray, names: list[str]) -> bytes:
    """`names` are the input's and then the outputs'. The batch size stays open."""
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The newer exporter starts at opset 18, so the deprecated one is the right one.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            network,
            (torch.from_numpy(example)[None, None],),
            graph,  # type: ignore[arg-type]
            input_names=names[:1],
            output_names=names[1:],
            dynamic_axes={name: {0: "batch"} for name in names},
            opset_version=OPSET,
            dynamo=False,
        )
    onnx.checker.check_model(graph.getvalue(), full_check=True)
    return graph.getvalue()


def largest_error(graph: bytes, network: nn.Module, inputs: list[np.ndarray]) -> float:
    """How far ONNX Runtime's outputs are from torch's. Raises if that is too far."""
    runner = OnnxRunner(graph, threads=1)
    expected = network(torch.from_numpy(np.array(inputs))[:, None])
    actual = zip(*map(runner, inputs), strict=True)
    errors = [np.abs(np.array(a) - e.numpy()).max() for a, e in zip(actual, expected, strict=True)]
    if not (error := float(np.max(errors))) <= TOLERANCE:
        raise IrisError(f"The ONNX graph differs from torch by {error:.2g}; nothing was written")
    return error

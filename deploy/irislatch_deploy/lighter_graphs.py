"""A bundle's graphs in 16 and 8 bits."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from irislatch.core.errors import CaptureRejected, IrisError
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.inference.bundle import MASK_NET, Bundle, graph_name
from irislatch.inference.check_inputs import Inputs, add_inputs
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.vision.pyramid import Pyramid
from irislatch_deploy.tiling import tile_instead_of_resize

RANGE_IMAGES = 200  # that set INT8's ranges
FORMS: dict[str, dict[str, Any]] = {
    # TensorRT takes only symmetric ranges, and biases as floats.
    "int8": {
        "op_types_to_quantize": ["Conv", "Relu"],
        "extra_options": {"ActivationSymmetric": True, "QuantizeBias": False},
    },
    # ONNX Runtime is quick only with this. Weights of 7 bits cannot overflow on AVX2.
    "uint8": {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True},
}


def lighter_graphs(bundle: Bundle, precision: str, samples: Sequence[Sample]) -> dict[str, bytes]:
    """By file name. `samples` show the 8-bit forms what to expect."""
    if precision == "fp16":
        graphs = {name: _to_fp16(bundle.graph(name)) for name in bundle.own_networks}
    else:
        inputs = _real_inputs(bundle, samples)
        graphs = {
            name: _to_8_bits(bundle.graph(name), inputs[name], precision)
            for name in bundle.own_networks
        }
    return {graph_name(name, precision): graph for name, graph in graphs.items()}


def _to_fp16(graph: bytes) -> bytes:
    """What comes before the first convolution stays in FP32, as do inputs and outputs."""
    model = onnx.load_from_string(graph)
    first = _convolution_indices(model)[0]
    exact = [node.name for node in model.graph.node[:first]]
    half = convert_float_to_float16(model, keep_io_types=True, node_block_list=exact)
    sorter = quantization.onnx_model.ONNXModel(half)
    sorter.topological_sort()
    return sorter.model.SerializeToString()


def _to_8_bits(graph: bytes, calls: list[tuple[np.ndarray, ...]], precision: str) -> bytes:
    """As QDQ. The first and last convolution, and all outside them, cost little and lose most."""
    model = onnx.load_from_string(graph)
    names = [each.name for each in model.graph.input]
    feeds = (
        {name: image[None, None] for name, image in zip(names, call, strict=False)}
        for call in calls
    )
    nodes = [node.name for node in model.graph.node]
    convolutions = _convolution_indices(model)
    exact = nodes[: convolutions[0] + 2] + nodes[convolutions[-1] :]
    logging.disable(logging.WARNING)
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, "int8.onnx")
            quantization.quantize_static(
                model,
                path,
                _Reader(feeds),
                per_channel=True,
                nodes_to_exclude=exact,
                **FORMS[precision],
            )
            quantized = onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
    if precision == "uint8":
        quantized = tile_instead_of_resize(quantized)
    return quantized.SerializeToString()


def _convolution_indices(model: onnx.ModelProto) -> list[int]:
    return [index for index, node in enumerate(model.graph.node) if node.op_type == "Conv"]


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterator[dict[str, np.ndarray]]) -> None:
        self._feeds = feeds

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _real_inputs(bundle: Bundle, samples: Sequence[Sample]) -> Inputs:
    if not samples:
        raise IrisError("INT8 needs training rows, from which to take its ranges")
    encoder = Encoder(bundle, precision="fp32")
    sizes = bundle.manifest.strip_shape, bundle.manifest.glance_size
    mask_net = OnnxRunner(bundle.graph(MASK_NET), 1)
    inputs: Inputs = defaultdict(list)
    for sample in samples[:: len(samples) // RANGE_IMAGES + 1]:
        with suppress(CaptureRejected):
            stages = encoder.inspect(sample.path)
            add_inputs(inputs, Pyramid(stages.image), stages.boundaries, *sizes, mask_net)
    return inputs

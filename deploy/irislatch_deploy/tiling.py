"""Enlarge 8-bit maps by copying whole pixels. ONNX Runtime's Resize moves them byte by byte."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def tile_instead_of_resize(model: onnx.ModelProto) -> onnx.ModelProto:
    """For each quantized doubling. The output stays the same, bit for bit."""
    graph = model.graph
    producers = {node.output[0]: node for node in graph.node}
    steps = {"repeats": [1, 1, 2, 2], "growth": [1, 2, 2, 1]}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in steps.items())

    nodes = []
    for node in graph.node:
        resize = producers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        if resize and resize.op_type == "Resize" and _is_nearest(resize):
            dequantize = producers[resize.input[0]]
            if dequantize.op_type == "DequantizeLinear" and dequantize.input[1:] == node.input[1:]:
                nodes += _doubling(dequantize.input[0], node.output[0])
                continue
        nodes.append(node)

    graph.ClearField("node")
    graph.node.extend(nodes)
    inputs = [each.name for each in graph.input]
    outputs = [each.name for each in graph.output]
    return onnx.utils.Extractor(model).extract_model(inputs, outputs)  # drops the unused nodes


def _is_nearest(resize: onnx.NodeProto) -> bool:
    return helper.get_node_attr_value(resize, "mode") == b"nearest"


def _doubling(small: str, large: str) -> list[onnx.NodeProto]:
    """With channels last, as the convolutions on both sides run, so the transposes cancel."""
    pixels = f"{large}/0"
    tiled = f"{large}/1"
    shape = f"{large}/2"
    doubled = f"{large}/3"
    grid = f"{large}/4"
    return [
        helper.make_node("Transpose", [small], [pixels], perm=[0, 2, 3, 1]),
        helper.make_node("Tile", [pixels, "repeats"], [tiled]),
        helper.make_node("Shape", [pixels], [shape]),
        helper.make_node("Mul", [shape, "growth"], [doubled]),
        helper.make_node("Reshape", [tiled, doubled], [grid]),
        helper.make_node("Transpose", [grid], [large], perm=[0, 3, 1, 2]),
    ]

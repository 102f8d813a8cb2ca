"""From an ONNX graph to a TensorRT engine, by one path for TensorRT 10.3 to 11."""

from functools import cache
from typing import Any

from irislatch.core.errors import BackendError
from irislatch.vision.locate import GLANCE_SIZE, VIEW_SIZE

WORKSPACE_BYTES = 256 * 2**20


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for as long as the process lives."""
    return trt.Logger(trt.Logger.ERROR)


def build_engine(trt: Any, graph: bytes) -> bytes:
    """Strongly typed, so the precision is the graph's own. For one image at a time."""
    builder = trt.Builder(logger(trt))
    # The flag's value differs between versions.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        faults = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise BackendError(f"TensorRT {trt.__version__} cannot read the network: {faults}")

    profile = builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        smallest = input_shape(tensor.shape, GLANCE_SIZE)
        largest = input_shape(tensor.shape, VIEW_SIZE)
        profile.set_shape(tensor.name, smallest, largest, largest)
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise BackendError(f"TensorRT {trt.__version__} could not build the engine")
    return bytes(engine)


def input_shape(declared: Any, view_size: int) -> tuple[int, ...]:
    """Besides the batch, only the locator's view has an open size."""
    return (1, *(view_size if size < 0 else size for size in tuple(declared)[1:]))

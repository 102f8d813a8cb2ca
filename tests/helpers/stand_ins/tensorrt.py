"""A strict stand-in for TensorRT, which computes with ONNX Runtime from the buffers bound to it.

`scripts/check-bindings` holds its public names and parameters to the real bindings'.
"""

import enum
import pickle

import numpy as np
import onnxruntime
from pycuda import driver

__version__ = "10.3.0"
_builds = []
_spoil = None  # a function of an engine's output

NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 5})
MemoryPoolType = enum.Enum("MemoryPoolType", ["WORKSPACE"])
TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])


class Logger:
    ERROR = 1

    def __init__(self, min_severity):
        pass


class Builder:
    def __init__(self, logger):
        driver._require_context()

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        _builds.append(network)
        return pickle.dumps((__version__, network._graph, config._profile._shapes))


class INetworkDefinition:
    @property
    def num_inputs(self):
        return len(self._inputs)

    def get_input(self, index):
        return ITensor(self._inputs[index])


class ITensor:
    name = shape = None

    def __init__(self, _described):
        self.name = _described.name
        self.shape = tuple(size if isinstance(size, int) else -1 for size in _described.shape)


class OnnxParser:
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        if not model.startswith(b"\x08"):
            return False
        self._network._graph, self._network._inputs = model, _session(model).get_inputs()
        return True

    def get_error(self, index):
        return ParserError()


class ParserError:
    def desc(self):
        return "not ONNX"


class IOptimizationProfile:
    def __init__(self):
        self._shapes = {}

    def set_shape(self, input, min, opt, max):
        self._shapes[input] = min, max


class IBuilderConfig:
    def set_memory_pool_limit(self, pool, pool_size):
        assert pool is MemoryPoolType.WORKSPACE

    def add_optimization_profile(self, profile):
        self._profile = profile


class Runtime:
    def __init__(self, logger):
        driver._require_context()

    def deserialize_cuda_engine(self, serialized_engine):
        version, graph, limits = pickle.loads(serialized_engine)
        return ICudaEngine(graph, limits) if version == __version__ else None


class ICudaEngine:
    def __init__(self, _graph, _limits):
        self._session, self._limits = _session(_graph), _limits
        described = [*self._session.get_outputs(), *self._session.get_inputs()]
        self._shapes = {each.name: ITensor(each).shape for each in described}

    @property
    def num_io_tensors(self):
        return len(self._shapes)

    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._limits else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return self._shapes[name]

    def create_execution_context(self):
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, _engine):
        self._engine, self._addresses, self._outputs = _engine, {}, {}
        self._shapes = {name: _engine._shapes[name] for name in _engine._limits}

    def set_input_shape(self, name, shape):
        smallest, largest = self._engine._limits[name]
        self._shapes[name] = shape
        return bool(np.all(np.less_equal(smallest, shape) & np.less_equal(shape, largest)))

    def get_tensor_shape(self, name):
        if name in self._shapes:
            return self._shapes[name]
        if (key := tuple(self._shapes.values())) not in self._outputs:
            blank = {n: np.zeros(shape, np.float32) for n, shape in self._shapes.items()}
            self._outputs[key] = self._engine._session.run(None, blank)[0].shape
        return self._outputs[key]

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return type(memory) is int

    def execute_async_v3(self, stream_handle):
        output, *inputs = self._engine._shapes
        bound = {name: self._bound(name) for name in self._engine._shapes}

        def run():
            (result,) = self._engine._session.run(None, {name: bound[name] for name in inputs})
            bound[output][:] = _spoil(result) if _spoil else result

        driver._streams[stream_handle]._work.append(run)
        return True

    def _bound(self, name):
        shape = self.get_tensor_shape(name)
        return driver._memory(self._addresses[name], 4 * np.prod(shape)).view("f4").reshape(shape)


def _session(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)

"""Run one network on an NVIDIA GPU."""

import math
from typing import Any

import numpy as np

from irislatch.core.errors import BackendError
from irislatch.core.gpu import Gpu
from irislatch.inference.engine_builder import input_shape, logger
from irislatch.vision.locate import VIEW_SIZE


class StaleEngine(BackendError):
    """This TensorRT or GPU cannot load the engine."""


class TensorRtRunner:
    """Make it from within `gpu.run`. Its buffers are allocated once, for the largest input."""

    def __init__(self, trt: Any, gpu: Gpu, plan: bytes) -> None:
        self._gpu = gpu
        self._runtime = trt.Runtime(logger(trt))
        engine = self._runtime.deserialize_cuda_engine(plan)
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise StaleEngine(f"TensorRT {trt.__version__} cannot load the engine")
        self._engine = engine
        self._context = context
        names = list(map(engine.get_tensor_name, range(engine.num_io_tensors)))
        self._inputs = [n for n in names if engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT]
        (self._output,) = set(names) - set(self._inputs)
        for name in self._inputs:
            self._set_shape(name, input_shape(engine.get_tensor_shape(name), VIEW_SIZE))
        self._buffers = {}
        for name in names:
            host = gpu.pinned(math.prod(context.get_tensor_shape(name)), np.float32)
            device = gpu.allocate(host.nbytes)
            self._buffers[name] = host, device
            _require(context.set_tensor_address(name, device), f"bind {name}")

    def __call__(self, *images: np.ndarray) -> np.ndarray:
        return self._gpu.run(lambda: self._infer(images))

    def release(self) -> None:
        """Each must go before what made it."""
        del self._context, self._engine, self._runtime

    def _infer(self, images: tuple[np.ndarray, ...]) -> np.ndarray:
        cuda = self._gpu.cuda
        stream = self._gpu.stream
        for name, image in zip(self._inputs, images, strict=False):
            self._set_shape(name, (1, 1, *image.shape))
            host, device = self._buffers[name]
            host[: image.size] = image.ravel()
            cuda.memcpy_htod_async(device, host[: image.size], stream)
        _require(self._context.execute_async_v3(stream.handle), "run the engine")
        shape = tuple(self._context.get_tensor_shape(self._output))
        host, device = self._buffers[self._output]
        output = host[: math.prod(shape)]
        cuda.memcpy_dtoh_async(output, device, stream)
        stream.synchronize()
        return output.reshape(shape[1:]).copy()  # the buffer serves the next call

    def _set_shape(self, name: str, shape: tuple[int, ...]) -> None:
        if tuple(self._context.get_tensor_shape(name)) != shape:
            _require(self._context.set_input_shape(name, shape), f"take {name} as {shape}")


def _require(has_worked: bool, action: str) -> None:
    if not has_worked:
        raise BackendError(f"TensorRT could not {action}")

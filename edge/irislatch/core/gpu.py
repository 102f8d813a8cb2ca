"""One CUDA stream, and the one thread that may touch it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from irislatch.core.errors import BackendError, IrisError
from irislatch.core.parallel import Result


def choose_backend(backend: str) -> str:
    """`auto` is tensorrt where that, pycuda and a GPU are all there. It hides no later failure."""
    if backend not in ("auto", "cpu", "tensorrt"):
        raise IrisError(f"The backend must be auto, cpu or tensorrt, not {backend!r}")
    if backend != "auto":
        return backend
    if not (find_spec("tensorrt") and find_spec("pycuda")):
        return "cpu"
    try:
        Gpu().close()
    except BackendError:
        return "cpu"
    return "tensorrt"


def require(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise BackendError(f"The tensorrt backend needs {module} ({error}). {remedy}") from error


class Gpu:
    """It uses the device's primary context, as TensorRT does. What it allocates, `close` frees."""

    def __init__(self) -> None:
        self.cuda = require("pycuda.driver", "Install irislatch's `gpu` extra, and NVIDIA's driver")
        self._thread = ThreadPoolExecutor(1, "gpu")
        self._owned: list[Any] = []
        try:
            self._thread.submit(self._start).result()
        except self.cuda.Error as error:
            self._thread.shutdown()
            raise BackendError(f"The tensorrt backend needs an NVIDIA GPU ({error})") from error
        self._is_open = True

    def run(self, work: Callable[[], Result]) -> Result:
        if not self._is_open:
            raise BackendError("The GPU was closed")
        try:
            return self._thread.submit(self._in_context, work).result()
        except self.cuda.Error as error:
            raise BackendError(f"The GPU failed: {error}") from error

    def allocate(self, size: int) -> int:
        """Device memory. Call it, like all that follows, from within `run`."""
        memory = self.cuda.mem_alloc(size)
        self._owned.append(memory)
        return int(memory)

    def pinned(self, size: int, dtype: Any) -> Any:
        array = self.cuda.pagelocked_empty(size, dtype)
        self._owned.append(array.base)
        return array

    def close(self, first: Callable[[], object] = lambda: None) -> None:
        """`first` drops whatever else lives in the context."""

        def free() -> None:
            self.stream.synchronize()
            first()
            while self._owned:
                self._owned.pop().free()
            del self.stream

        if self._is_open:
            self.run(free)
            self._is_open = False
            self._thread.submit(self._context.detach).result()
            self._thread.shutdown()

    def _start(self) -> None:
        self.cuda.init()
        device = self.cuda.Device(0)
        major, minor = device.compute_capability()
        self.name = f"{device.name()} sm_{major}{minor}"
        self._context = device.retain_primary_context()
        self.stream = self._in_context(self.cuda.Stream)

    def _in_context(self, work: Callable[[], Result]) -> Result:
        # Popped every time: pycuda aborts a process that ends with a context still pushed.
        self._context.push()
        try:
            return work()
        finally:
            self._context.pop()

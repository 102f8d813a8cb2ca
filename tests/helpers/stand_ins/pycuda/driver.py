"""Device memory is host memory with its bounds checked. A stream works when synchronized."""

import ctypes
import threading

import numpy as np

_has_gpu = True
_allocations = {}  # address: bytes
_pinned = set()
_streams = {}
_contexts = set()
_thread = threading.local()


class Error(Exception):
    pass


def init():
    if not _has_gpu:
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Device:
    def __init__(self, number):
        assert number == 0

    def name(self):
        return "Stand-in"

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class Context:
    def __init__(self):
        self._owner = threading.get_ident()
        _contexts.add(self)

    def push(self):
        assert self in _contexts
        assert threading.get_ident() == self._owner, "only one thread may use a context"
        _thread.context = self

    def pop(self):
        _require_context()
        _thread.context = None

    def detach(self):
        assert getattr(_thread, "context", None) is None
        _contexts.remove(self)


class Stream:
    def __init__(self):
        _require_context()
        self.handle, self._work = len(_streams) + 1, []
        _streams[self.handle] = self

    def synchronize(self):
        _require_context()
        while self._work:
            self._work.pop(0)()


class DeviceAllocation:
    def __init__(self, size):
        memory = np.full(size, 0xAB, np.uint8)
        self._address = memory.ctypes.data
        _allocations[self._address] = memory

    def __int__(self):
        return self._address

    def free(self):
        _require_context()
        del _allocations[self._address]


class PagelockedHostAllocation(bytearray):
    def free(self):
        _require_context()
        _pinned.remove(id(self))


def mem_alloc(size):
    _require_context()
    assert type(size) is int
    assert size > 0
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    _require_context()
    _pinned.add(id(memory := PagelockedHostAllocation(shape * np.dtype(dtype).itemsize)))
    return np.ndarray(shape, dtype, memory)


def memcpy_htod_async(dest, src, stream):
    target, data = _memory(dest, src.nbytes), _bytes_of(src)
    data = data if _is_pinned(src) else data.copy()  # pinned memory is read later
    stream._work.append(lambda: np.copyto(target, data))


def memcpy_dtoh_async(dest, src, stream):
    source = _memory(src, dest.nbytes)
    stream._work.append(lambda: np.copyto(_bytes_of(dest), source))


def memset_d8_async(dest, data, size, stream):
    target = _memory(dest, size)
    stream._work.append(lambda: target.fill(data))


class Function:
    def __init__(self, library, name, parameters):
        self._library, self._name, self._parameters = library, name, parameters

    def __call__(self, *arguments, block, grid, stream):
        _require_context()
        assert [each.dtype for each in arguments] == self._parameters, "they are packed by dtype"
        assert np.prod(block) <= 1024
        assert grid[0] > 0
        values = [np.ctypeslib.as_ctypes_type(each.dtype)(each.item()) for each in arguments]
        place = (ctypes.c_uint * 4).in_dll(self._library, "place")

        def launch():
            for place[:3] in np.ndindex(grid[0], block[1], block[0]):
                place[3] = block[1]
                getattr(self._library, self._name)(*values)

        stream._work.append(launch)


def _require_context():
    assert getattr(_thread, "context", None), "no context is current"


def _memory(address, size):
    _require_context()
    assert type(address) is int, "pycuda takes no NumPy integer for a pointer"
    start = max(each for each in _allocations if each <= address)
    memory = _allocations[start][address - start :][:size]
    assert len(memory) == size, "past the end of an allocation"
    return memory


def _bytes_of(array):
    assert array.flags.c_contiguous
    return array.reshape(-1).view(np.uint8)


def _is_pinned(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return id(array) in _pinned

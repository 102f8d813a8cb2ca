"""Compiles a kernel's own source for the CPU, and runs its threads one after another."""

import ctypes
import re
import subprocess
import tempfile
from functools import cache

import numpy as np

from pycuda import driver

_PRELUDE = """
#include <algorithm>
#include <cmath>
#include <cstring>
using std::max, std::min;
#define __device__
#define __global__
extern "C" { unsigned place[4]; }
struct Index { unsigned &x, &y; };
static Index blockIdx{place[0], place[0]}, threadIdx{place[2], place[1]};
static Index blockDim{place[3], place[3]};
long long __double_as_longlong(double x) { long long bits; memcpy(&bits, &x, 8); return bits; }
void atomicMin(unsigned long long *at, unsigned long long value) { *at = min(*at, value); }
"""


class SourceModule:
    def __init__(self, source, options, no_extern_c):
        driver._require_context()
        assert no_extern_c, "C linkage would be forced on the whole source"
        self._source, self._library = source, _compile(source, *options)

    def get_function(self, name):
        parameters = re.search(rf"__global__ void {name}\((.*?)\)", self._source, re.S)[1].split(
            ","
        )
        kinds = [
            np.dtype("u8" if "*" in p else "f8" if "double" in p else "i4") for p in parameters
        ]
        return driver.Function(self._library, name, kinds)


@cache
def _compile(source, *options):
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-std=c++17", "-O2", "-shared", "-fPIC", *options, "-xc++", "-"]
        subprocess.run(
            [*command, "-o", f"{folder}/kernel.so"], input=(_PRELUDE + source).encode(), check=True
        )
        return ctypes.CDLL(f"{folder}/kernel.so")

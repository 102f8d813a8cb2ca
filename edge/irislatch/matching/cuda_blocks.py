"""A gallery's bits in a GPU's memory, behind the same methods as `Blocks`."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from irislatch.core.gpu import Gpu, require
from irislatch.core.template import WORD_BITS, CodeFormat, Template
from irislatch.matching import planes
from irislatch.matching.planes import block_shape, clear_lane, plane_positions, put_templates
from irislatch.matching.queries import Query, first_pass_query_for, query_for

SOURCE = Path(__file__).with_name("kernel.cu")
WORDS = 32  # a warp
LANES = WORDS * WORD_BITS
THREADS = (WORDS, 8, 1)  # words by shifts
SEGMENT_BLOCKS = 32
BATCH_BLOCKS = 2048  # scored by one launch


def compiler_options(format: CodeFormat) -> list[str]:
    levels = format.bits.bit_length()
    values = {
        "WORDS": WORDS,
        "GROUP": planes.GROUP,
        "SCALE": WORDS // planes.WORDS,
        "LEVELS": levels,
    }
    return [f"-D{name}={value}" for name, value in values.items()]


class CudaBlocks:
    def __init__(self, format: CodeFormat) -> None:
        compiler = require("pycuda.compiler", "Install irislatch's `gpu` extra")
        self.format = format
        self.size = 0
        self._gpu = Gpu()
        self._block = np.zeros(block_shape(format, WORDS), np.uint32)  # the one being changed
        self._addresses: list[int] = []
        self._scratch: dict[str, tuple[int, int]] = {}
        try:
            self._module = self._gpu.run(
                lambda: compiler.SourceModule(
                    SOURCE.read_text(), options=compiler_options(format), no_extern_c=True
                )
            )
        except BaseException:
            self._gpu.close()
            raise

    def close(self) -> None:
        self._gpu.close(lambda: delattr(self, "_module"))

    def append(self, packed: bytes) -> None:
        words = np.frombuffer(packed, "<u4").reshape(-1, 2 * self.format.words)
        self._gpu.run(lambda: self._append(words))

    def clear(self, slot: int) -> None:
        def work() -> None:
            address = self._addresses[slot // LANES]
            self._download(self._block, address)
            clear_lane(self._block, slot % LANES)
            self._write_block(address)

        self._gpu.run(work)

    def distances(self, probe: Template) -> np.ndarray:
        size = self.size
        query = query_for(self.format, probe)
        chosen = np.arange(math.ceil(size / LANES))
        return self._gpu.run(lambda: self._score(self._send(query), chosen)).ravel()[:size]

    def shortlist(self, probe: Template, within: float) -> tuple[np.ndarray, np.ndarray]:
        """The very slots that the CPU would list, which go by its smaller blocks."""
        query = query_for(self.format, probe)
        first_pass = first_pass_query_for(query, probe, within)

        def work() -> tuple[np.ndarray, np.ndarray]:
            sent = self._send(query)
            found = np.zeros((math.ceil(self.size / LANES), WORDS), np.uint8)
            flags = self._upload("found", found)
            stages = np.concatenate([first_pass.paired, first_pass.single]).astype(np.int32)
            self._launch(
                "find",
                len(found),
                *sent,
                self._upload("pair planes", first_pass.planes),
                self._upload("pair counts", first_pass.counts),
                self._upload("stages", stages),
                np.int32(len(first_pass.paired)),
                np.int32(len(first_pass.single)),
                np.float64(within),
                flags,
            )
            self._download(found, int(flags))
            found[0, 0] = 1  # so that there are candidates even when nothing is near
            chosen = np.flatnonzero(found.any(1))
            wanted = found[chosen].reshape(-1, planes.WORDS).any(1).repeat(planes.LANES)
            slots = (chosen[:, None] * LANES + np.arange(LANES)).ravel()
            return slots[wanted], self._score(sent, chosen).ravel()[wanted]

        return self._gpu.run(work)

    def _append(self, words: np.ndarray) -> None:
        gpu = self._gpu
        while len(words):
            number, start = divmod(self.size, LANES)
            if number == len(self._addresses):
                first = gpu.allocate(SEGMENT_BLOCKS * self._block.nbytes)
                self._addresses += [first + n * self._block.nbytes for n in range(SEGMENT_BLOCKS)]
            if start:
                self._download(self._block, self._addresses[number])
            else:
                self._block.fill(0)
            fitting, words = np.split(words, [LANES - start])
            put_templates(self._block[None], start, fitting, plane_positions(self.format))
            self._write_block(self._addresses[number])
            self.size += len(fitting)

    def _send(self, query: Query) -> list[Any]:
        """The arguments that both kernels take."""
        return [
            self._upload("blocks", np.array(self._addresses, np.uint64)),
            np.int32(self._block[0].size),
            self._upload("planes", query.planes),
            self._upload("counts", query.counts),
            np.int32(query.planes.shape[2]),
            np.int32(len(query.planes)),
            np.float64(query.min_overlap),
            np.int32(query.full_overlap),
        ]

    def _score(self, sent: list[Any], chosen: np.ndarray) -> np.ndarray:
        distances = np.empty((len(chosen), WORD_BITS, WORDS))
        for start in range(0, len(chosen), BATCH_BLOCKS):
            part = distances[start : start + BATCH_BLOCKS]
            best = self._reserve("best", part.nbytes)
            self._gpu.cuda.memset_d8_async(best, 0xFF, part.nbytes, self._gpu.stream)
            numbers = self._upload("chosen", chosen[start : start + BATCH_BLOCKS].astype(np.int32))
            self._launch("score", len(part), *sent, numbers, np.uint64(best))
            self._download(part, best)
        return distances.swapaxes(1, 2)

    def _launch(self, kernel: str, blocks: int, *arguments: Any) -> None:
        function = self._module.get_function(kernel)
        function(*arguments, block=THREADS, grid=(blocks, 1), stream=self._gpu.stream)

    def _reserve(self, purpose: str, size: int) -> int:
        """It grows by doubling, so what is outgrown adds up to less than what is in use."""
        address, reserved = self._scratch.get(purpose, (0, 0))
        if reserved < size:
            address = self._gpu.allocate(2 * size)
            self._scratch[purpose] = address, 2 * size
        return address

    def _upload(self, purpose: str, array: np.ndarray) -> np.uint64:
        """From memory that is not pinned, the copy has read it all before it returns."""
        address = self._reserve(purpose, array.nbytes)
        self._gpu.cuda.memcpy_htod_async(address, np.ascontiguousarray(array), self._gpu.stream)
        return np.uint64(address)

    def _write_block(self, address: int) -> None:
        self._gpu.cuda.memcpy_htod_async(address, self._block, self._gpu.stream)
        self._gpu.stream.synchronize()

    def _download(self, array: np.ndarray, address: int) -> None:
        self._gpu.cuda.memcpy_dtoh_async(array, address, self._gpu.stream)
        self._gpu.stream.synchronize()

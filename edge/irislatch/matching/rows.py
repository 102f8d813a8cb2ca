"""A few templates as they are, behind the same methods as `Blocks`. It needs no Numba."""

import numpy as np

from irislatch.core.template import CodeFormat, Template
from irislatch.matching.pair import compare


class Rows:
    def __init__(self, format: CodeFormat) -> None:
        self.format = format
        self.packed = bytearray()

    @property
    def size(self) -> int:
        return len(self.packed) // self.format.packed_bytes

    def append(self, packed: bytes) -> None:
        self.packed += packed

    def clear(self, slot: int) -> None:
        self.packed[self._span(slot)] = bytes(self.format.packed_bytes)

    def close(self) -> None:
        self.packed.clear()

    def distances(self, probe: Template) -> np.ndarray:
        rows = (bytes(self.packed[self._span(slot)]) for slot in range(self.size))
        templates = (Template.from_packed(row, self.format) for row in rows)
        return np.array([compare(probe, template).distance for template in templates])

    def shortlist(self, probe: Template, within: float) -> tuple[np.ndarray, np.ndarray]:
        distances = self.distances(probe)
        return np.arange(len(distances)), distances

    def _span(self, slot: int) -> slice:
        return slice(slot * self.format.packed_bytes, (slot + 1) * self.format.packed_bytes)

"""Many templates under keys, and the search among them."""

import math
import threading
from array import array
from collections.abc import Hashable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.core.gpu import choose_backend
from irislatch.core.template import CodeFormat, Template
from irislatch.matching.first_pass import first_pass
from irislatch.matching.rows import Rows

EXACT_UP_TO = 4096  # templates; a search this small takes about a millisecond anyway
FLUSH_EVERY = 256  # templates
DEFAULT_WITHIN = 0.32  # with its margin, it keeps the mates that a verification accepts


class Candidate(NamedTuple):
    key: Hashable
    distance: float


class Slots(Protocol):
    """Where the bits are: `Rows`, `Blocks` or `CudaBlocks`."""

    format: CodeFormat

    @property
    def size(self) -> int: ...
    def append(self, packed: bytes) -> None: ...
    def clear(self, slot: int) -> None: ...
    def close(self) -> None: ...
    def distances(self, probe: Template) -> np.ndarray: ...
    def shortlist(self, probe: Template, within: float) -> tuple[np.ndarray, np.ndarray]: ...


class Gallery:
    """Templates under keys. A key may have several. Uses all cores unless `threads` says less.

    Up to `compile_above` templates are compared pair by pair, which spares loading the kernels.
    """

    def __init__(
        self, threads: int | None = None, *, backend: str = "cpu", compile_above: int = 0
    ) -> None:
        if threads is not None and threads < 1:
            raise IrisError(f"threads must be at least 1, not {threads}")
        self._threads = threads
        self._compile_above = compile_above
        self._is_on_gpu = choose_backend(backend) == "tensorrt"
        self._lock = threading.Lock()
        self._slots: Slots | None = None
        self._pending: list[bytes] = []  # slicing templates into planes pays only in bulk
        self._keys: list[Hashable] = []
        self._hashes = array("q")  # of the keys: a tenth of a dictionary's memory
        self._removed: set[int] = set()

    def __len__(self) -> int:
        return len(self._keys) - len(self._removed)

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Empty the gallery. On a GPU, this is what frees its memory."""
        with self._lock:
            if self._slots:
                self._slots.close()
            self._slots = None
            self._pending = []
            self._keys = []
            self._hashes = array("q")
            self._removed = set()

    def add(self, key: Hashable, template: Template) -> None:
        self.extend([key], template.packed, template.format)

    def extend(self, keys: Iterable[Hashable], packed: bytes, format: CodeFormat) -> None:
        """Add many templates at once, given as their `packed` bytes end to end."""
        keys = list(keys)
        if len(packed) != len(keys) * format.packed_bytes:
            raise IrisError(f"{len(packed)} bytes are not {len(keys)} packed templates")
        hashes = list(map(hash, keys))
        if not keys:
            return
        with self._lock:
            if self._slots is None:
                self._slots = Rows(format)
            self._slots.format.require_same(format)
            if isinstance(self._slots, Rows) and len(self._keys) + len(keys) > self._compile_above:
                self._slots = self._as_blocks(self._slots)
            self._hashes.extend(hashes)
            self._keys += keys
            self._pending.append(packed)
            if len(self._keys) - self._slots.size >= FLUSH_EVERY:
                self._flush()

    def remove(self, key: Hashable) -> int:
        """Remove all templates of a key, overwriting their bits. Returns how many."""
        with self._lock:
            blocks = self._flush()
            same_hash = np.flatnonzero(np.frombuffer(self._hashes, np.int64) == hash(key)).tolist()
            slots = [n for n in same_hash if n not in self._removed and self._keys[n] == key]
            for slot in slots:
                assert blocks
                blocks.clear(slot)
                self._keys[slot] = None
                self._hashes[slot] = 0
            self._removed.update(slots)
        return len(slots)

    def distances(self, probe: Template) -> np.ndarray:
        """The exact distance to every template, in the order added."""
        with self._lock:
            blocks = self._flush()
            removed = list(self._removed)
        distances = blocks.distances(probe) if blocks else np.empty(0)
        return np.delete(distances, removed) if removed else distances

    def search(
        self, probe: Template, top: int = 5, *, within: float = DEFAULT_WITHIN
    ) -> list[Candidate]:
        """The nearest keys, nearest first, each once. Leaves out what cannot be compared.

        Every distance is exact. Past EXACT_UP_TO templates, a first pass may drop those that lie
        farther than `within`: a smaller value is faster, and 1 drops nothing.
        """
        if top < 1 or math.isnan(within):
            raise IrisError(f"top must be at least 1 and within a number, not {top} and {within}")
        with self._lock:
            blocks = self._flush()
        if not blocks:
            return []
        if blocks.size > EXACT_UP_TO and len(first_pass(within).single):
            slots, distances = blocks.shortlist(probe, within)
            nearest = self._nearest(slots, distances, top)
            if len(nearest) == top:
                return nearest
        distances = blocks.distances(probe)
        return self._nearest(np.arange(len(distances)), distances, top)

    def _nearest(self, slots: np.ndarray, distances: np.ndarray, top: int) -> list[Candidate]:
        """Sorts only the nearest few slots, and more if those hold too few keys."""
        nearest: dict[Hashable, float] = {}
        count = 0
        while len(nearest) < top and count < len(distances):
            count = min(4 * max(count, top), len(distances))
            limit = np.partition(distances, count - 1)[count - 1]
            near = np.flatnonzero((distances <= limit) & (distances < np.inf))
            for index in near[distances[near].argsort(kind="stable")].tolist():
                slot = slots.item(index)
                if slot not in self._removed:
                    nearest.setdefault(self._keys[slot], distances.item(index))
        return [Candidate(*entry) for entry in nearest.items()][:top]

    def _as_blocks(self, rows: Rows) -> Slots:
        from irislatch.matching.blocks import Blocks
        from irislatch.matching.cuda_blocks import CudaBlocks

        blocks = CudaBlocks(rows.format) if self._is_on_gpu else Blocks(rows.format, self._threads)
        blocks.append(bytes(rows.packed))
        return blocks

    def _flush(self) -> Slots | None:
        """The slots, with the pending templates written to them."""
        if self._slots and self._pending:
            self._slots.append(b"".join(self._pending))
            self._pending.clear()
        return self._slots

"""Engines on disk. One fits only its graph, its TensorRT version and its GPU."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from irislatch.core.files import whole_file

DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "irislatch", "engines")


@dataclass(frozen=True)
class CachedEngine:
    path: Path

    @classmethod
    def of(cls, graph: bytes, precision: str, version: str, gpu: str) -> "CachedEngine":
        key = hashlib.sha256(graph + f"\0{precision}\0{version}\0{gpu}".encode()).hexdigest()
        return cls(cache_folder() / f"{precision}-{version}-{key[:32]}.engine")

    def read(self) -> bytes | None:
        """None if it is missing or damaged."""
        data = self.path.read_bytes() if self.path.is_file() else b""
        digest = data[:DIGEST_BYTES]
        engine = data[DIGEST_BYTES:]
        return engine if digest == self._digest(engine) else None

    def write(self, engine: bytes) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with whole_file(self.path) as file:
            file.write(self._digest(engine) + engine)

    def _digest(self, engine: bytes) -> bytes:
        return hashlib.sha256(self.path.name.encode() + engine).digest()

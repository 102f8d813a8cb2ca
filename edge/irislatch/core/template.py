"""An iris code with its mask: what is stored and compared."""

import struct
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from irislatch.core.errors import IrisError

MIN_OVERLAP = 1 / 12  # of the bits must be valid in both templates, or they cannot be compared

WORD_BITS = 32
MAX_BITS = 2**20
MAGIC = b"IRLT"
VERSION = 1
HEADER = struct.Struct("<4sH8sHHHHI")
CHECKSUM_BYTES = 4
PACKED = slice(HEADER.size, -CHECKSUM_BYTES)  # of a template's bytes


@dataclass(frozen=True)
class CodeFormat:
    """What two templates must share to be compared."""

    id: str  # 16 hex digits that stand for the feature weights and the geometry
    shape: tuple[int, int, int]  # features, rows, columns
    max_shift: int  # columns, each way
    full_overlap: int  # with fewer bits valid in both, a distance is pulled towards 0.5

    def __post_init__(self) -> None:
        if len(self.id) != 16 or self.id.strip("0123456789abcdef"):
            raise IrisError(f"A code ID is 16 lower-case hex digits, not {self.id!r}")
        if len(self.shape) != 3 or min(self.shape) <= 0 or max(self.shape) >= 2**16:
            raise IrisError(f"A code's shape is features, rows and columns, not {self.shape}")
        if self.bits > MAX_BITS or not 0 <= 2 * self.max_shift < self.shape[2]:
            raise IrisError(f"A code cannot have shape {self.shape} and {self.max_shift} shifts")
        if not 0 <= self.full_overlap <= self.bits:
            raise IrisError(f"A code of {self.bits} bits cannot overlap in {self.full_overlap}")

    @cached_property
    def bits(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @cached_property
    def words_per_column(self) -> int:
        return -(-self.shape[0] * self.shape[1] // WORD_BITS)

    @cached_property
    def words(self) -> int:
        return self.shape[2] * self.words_per_column

    @cached_property
    def packed_bytes(self) -> int:
        return 8 * self.words

    @cached_property
    def min_overlap(self) -> float:
        return MIN_OVERLAP * self.bits

    def require_same(self, other: "CodeFormat") -> None:
        if other is not self and other != self:
            raise IrisError(
                f"Templates of codes {self.id} and {other.id} cannot be compared. Encode with the"
                " bundle that made the saved one: for a shipped one, Encoder(saved.format.id)"
            )


class Template:
    """Immutable. `code` and `mask` are boolean arrays whose last axis is the angle.

    `packed` and `words` hold them as (code, mask) pairs column after column, so that turning the
    eye is a change of offset and never a shift of bits.
    """

    __slots__ = ("_format", "_packed")

    def __init__(self, code: np.ndarray, mask: np.ndarray, format: CodeFormat) -> None:
        for bits in (code, mask):
            if bits.dtype != bool or bits.shape != format.shape:
                raise IrisError(f"A code and its mask must be boolean, of shape {format.shape}")
        self._format = format
        self._packed = _pack(code, mask, format)

    @classmethod
    def from_packed(cls, packed: bytes, format: CodeFormat) -> "Template":
        if len(packed) != format.packed_bytes:
            raise IrisError("The template is damaged: its length does not fit its shape")
        template = cls.__new__(cls)
        template._format = format
        template._packed = bytes(packed)
        return template

    @property
    def packed(self) -> bytes:
        return self._packed

    @property
    def format(self) -> CodeFormat:
        return self._format

    @property
    def words(self) -> np.ndarray:
        return np.ndarray((self._format.words, 2), np.uint32, self._packed)

    @property
    def code(self) -> np.ndarray:
        return self._unpack(0)

    @property
    def mask(self) -> np.ndarray:
        """True where the code's bit is valid."""
        return self._unpack(1)

    @property
    def valid_share(self) -> float:
        return int.from_bytes(self.words[:, 1].tobytes(), "little").bit_count() / self._format.bits

    def to_bytes(self) -> bytes:
        code = self._format
        header = HEADER.pack(
            MAGIC, VERSION, bytes.fromhex(code.id), *code.shape, code.max_shift, code.full_overlap
        )
        return header + self._packed + _checksum(header + self._packed)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Template":
        if len(data) < HEADER.size + CHECKSUM_BYTES or data[: len(MAGIC)] != MAGIC:
            raise IrisError("These bytes are not an irislatch template")
        version = HEADER.unpack_from(data)[1]
        if version != VERSION:
            raise IrisError(f"This release reads template format {VERSION}, not {version}")
        if _checksum(data[:-CHECKSUM_BYTES]) != data[-CHECKSUM_BYTES:]:
            raise IrisError("The template is damaged: its checksum is wrong")
        return cls.from_packed(data[PACKED], _format_of(bytes(data[: HEADER.size])))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self._packed)

    def __repr__(self) -> str:
        return f"<Template of code {self._format.id}, {self.mask.mean():.0%} valid>"

    def _unpack(self, part: int) -> np.ndarray:
        features, rows, columns = self._format.shape
        by_column = self.words[:, part].copy().view(np.uint8).reshape(columns, -1)
        bits = np.unpackbits(by_column, axis=1, count=features * rows, bitorder="little")
        unpacked = bits.T.astype(bool, order="C").reshape(self._format.shape)
        unpacked.flags.writeable = False
        return unpacked


@lru_cache(maxsize=8)
def _format_of(header: bytes) -> CodeFormat:
    _, _, code_id, features, rows, columns, max_shift, full_overlap = HEADER.unpack(header)
    return CodeFormat(code_id.hex(), (features, rows, columns), max_shift, full_overlap)


def _pack(code: np.ndarray, mask: np.ndarray, format: CodeFormat) -> bytes:
    columns = format.shape[2]
    padded = np.zeros((2, columns, format.words_per_column * WORD_BITS), bool)
    for part, bits in enumerate((code, mask)):
        padded[part, :, : format.bits // columns] = bits.reshape(-1, columns).T
    return np.packbits(padded, bitorder="little").view("<u4").reshape(2, -1).T.tobytes()


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")

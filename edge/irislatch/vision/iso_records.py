"""ISO/IEC 19794-6 iris image records, in the editions of 2011 and 2005."""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from irislatch.core.errors import Eye

MAGIC = b"IIR\0"
MAX_IMAGES = 16
EYES: dict[int, Eye] = {1: "right", 2: "left"}
RAW_CHANNELS = {2: 1, 4: 3}  # by image format. Others are files that say what they are.
FLIPPED = 2


class RecordedImage(NamedTuple):
    eye: Eye
    content: bytes | np.ndarray  # a file, or raw pixels
    orientation: int

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        across, down = (-1 if self.orientation >> bit & 3 == FLIPPED else 1 for bit in (0, 2))
        return np.ascontiguousarray(pixels[::down, ::across])


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._place = 0

    def read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f">{layout}", self.take(struct.calcsize(f">{layout}")))

    def take(self, length: int) -> bytes:
        if (end := self._place + length) > len(self._data):
            raise ValueError("the ISO record is truncated")
        taken = self._data[self._place : end]
        self._place = end
        return taken


def parse_record(data: bytes) -> list[RecordedImage]:
    """Raises ValueError. Declared lengths of whole parts are often wrong, so none is used."""
    fields = _Fields(data)
    (version,) = fields.read("4x3s5x")
    if version != b"020" and not version.startswith(b"01"):
        raise ValueError(f"ISO record version {version.decode('latin-1')!r} is neither 010 nor 020")
    images: list[RecordedImage] = []
    for image in _edition_2011(fields) if version == b"020" else _edition_2005(fields):
        if len(images) == MAX_IMAGES:
            raise ValueError(f"the ISO record has over {MAX_IMAGES} images")
        images.append(image)
    if not images:
        raise ValueError("the ISO record holds no image")
    return images


def _edition_2011(fields: _Fields) -> Iterator[RecordedImage]:
    (count,) = fields.read("H2x")
    for _ in range(count):
        (quality_blocks,) = fields.read("18xB")
        fields.take(5 * quality_blocks)
        eye, format, orientation, *size, length = fields.read("2xBxBBHHB18xI")
        content = _content(fields.take(length), format, *size)
        yield RecordedImage(EYES.get(eye, "unknown"), content, orientation)


def _edition_2005(fields: _Fields) -> Iterator[RecordedImage]:
    eyes, header_length, orientation, format, *size, polar = fields.read("2xBHH2xHHHBB16x")
    if header_length != 45:
        raise ValueError(f"the ISO record's header has {header_length} bytes, not 45")
    if polar:
        raise ValueError("the ISO record holds an unwrapped iris; it must hold the eye")
    for _ in range(eyes):
        eye, count = fields.read("BH")
        for _ in range(count):
            content = _content(fields.take(*fields.read("7xI")), format, *size)
            yield RecordedImage(EYES.get(eye, "unknown"), content, orientation)


def _content(data: bytes, format: int, width: int, height: int, depth: int) -> bytes | np.ndarray:
    if not (channels := RAW_CHANNELS.get(format)):
        return data
    sample = np.dtype(">u2" if depth > 8 and depth != 8 * channels else "u1")
    if len(data) != width * height * channels * sample.itemsize:
        raise ValueError(f"the ISO record's {len(data)} bytes are no {width}x{height} image")
    return np.frombuffer(data, sample).reshape(height, width, channels)[..., ::-1]

"""Read whatever the caller has as 8-bit gray frames."""

import io
import os
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from irislatch.core.errors import Eye, IrisError, UnreadableImage
from irislatch.vision import iso_records

ImageSource = str | os.PathLike[str] | bytes | np.ndarray

MAX_BYTES = 64 * 2**20
MAX_PIXELS = 25_000_000
MAX_SIDE = 16_384
# Pillow knows formats that start other programs, so it may try these alone.
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "PPM", "WEBP", "JPEG2000"]


class Picture(NamedTuple):
    pixels: np.ndarray
    eye: Eye = "unknown"


def read_pictures(source: ImageSource) -> list[Picture]:
    """Decode a path, a file's bytes or an array. Only an ISO record has several, or labels."""
    try:
        if isinstance(source, np.ndarray):
            return [Picture(_to_gray(source))]
        if isinstance(source, bytes | bytearray | memoryview):
            return _unpack(source)
        if not isinstance(source, str | os.PathLike):
            raise ValueError(f"expected a path, bytes or an array, not {type(source).__name__}")
        with Path(source).open("rb") as file:
            _check_length(os.fstat(file.fileno()).st_size)
            return _unpack(file.read(MAX_BYTES + 1))
    except UnidentifiedImageError:
        cause = "not a JPEG, PNG, BMP, TIFF, PGM, WebP or JPEG 2000 image, or an ISO record"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or str(error)
    raise UnreadableImage(f"Cannot read {name_of(source) or 'the image'}: {cause}")


def read_gray(source: ImageSource) -> np.ndarray:
    return read_pictures(source)[0].pixels


def read_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """A labeled mask, as 255 on visible iris and 0 elsewhere."""
    mask = read_gray(path)
    if mask.shape != shape:
        raise IrisError(f"The mask {path} is not the size of its image")
    return (mask > mask.max() // 2) * np.uint8(255)


def name_of(source: ImageSource) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _unpack(data: bytes | bytearray | memoryview) -> list[Picture]:
    _check_length(len(data))
    if not data:
        raise ValueError("the file is empty")
    if data[:4] != iso_records.MAGIC:
        return [Picture(_decode(bytes(data), MAX_PIXELS))]
    images = iso_records.parse_record(bytes(data))
    return [
        Picture(each.upright(_decode(each.content, MAX_PIXELS // len(images))), each.eye)
        for each in images
    ]


def _decode(content: bytes | np.ndarray, max_pixels: int) -> np.ndarray:
    if isinstance(content, np.ndarray):
        return _to_gray(content)
    with Image.open(io.BytesIO(content), formats=FORMATS) as image:
        _check_size(*image.size, max_pixels)
        if "RGB" in image.mode and ";16" in str(image.tile):  # Pillow would keep only 8 of the bits
            image.load()
            deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH)
            return _to_gray(np.asarray(deep))
        image.draft("L", image.size)  # a JPEG then skips its color planes
        ImageOps.exif_transpose(image, in_place=True)
        is_deep = image.mode.startswith(("I", "F"))
        return _to_gray(np.asarray(image if is_deep or image.mode == "L" else image.convert("L")))


def _to_gray(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)):
        raise ValueError(f"expected rows, columns and 1, 3 or 4 channels, not shape {pixels.shape}")
    _check_size(pixels.shape[1], pixels.shape[0])
    pixels = np.ascontiguousarray(_to_8_bits(pixels))
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return pixels.reshape(pixels.shape[:2])


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "uif":
        raise ValueError(f"pixels of type {pixels.dtype} are not gray levels")
    darkest, brightest = pixels.min(), pixels.max()
    if pixels.dtype.kind == "f":
        if not 0 <= darkest <= brightest <= 1:
            raise ValueError(f"float pixels must lie in 0 to 1, not {darkest:g} to {brightest:g}")
        black, white = 0.0, 1.0
    elif darkest < 0:
        raise ValueError("it has negative pixels")
    else:
        # Sensors fill 10, 12 or 14 of their 16 bits, and a hot pixel may fill them all.
        colors = pixels[..., :3] if pixels.ndim == 3 else pixels
        usual = float(np.quantile(colors[::3, ::3], 0.999))
        white = max(float(colors.max(where=colors <= 2 * usual, initial=0)), 255)
        # Others add a pedestal, on which the picture would keep only a few of 256 levels.
        black = max(float(darkest) - max(white - float(darkest), 255), 0)
    return cv2.convertScaleAbs(pixels.astype(np.float32) - black, alpha=255 / (white - black))


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_BYTES // 2**20} MiB")


def _check_size(width: int, height: int, max_pixels: int = MAX_PIXELS) -> None:
    if not width or not height:
        raise ValueError("it has no pixels")
    if width * height > max_pixels or max(width, height) > MAX_SIDE:
        limit = f"{max_pixels / 10**6:.3g} megapixels or {MAX_SIDE} pixels a side"
        raise ValueError(f"{width}x{height} is over the limit of {limit}")

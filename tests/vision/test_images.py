import io

import numpy as np
import pytest
from PIL import Image

from irislatch import IrisError
from irislatch.vision.images import read_gray

GRAY = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)


def saved(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "JPEG2000", "WEBP"])
def test_lossless_files_give_their_pixels(format, mode):
    data = saved(Image.fromarray(GRAY).convert(mode), format, lossless=True)
    assert np.array_equal(read_gray(data), GRAY)


def test_a_path_needs_no_telling_name(tmp_path):
    path = tmp_path / "глаз 1.JPG"
    path.write_bytes(saved(Image.fromarray(GRAY), "PPM"))
    assert np.array_equal(read_gray(path), GRAY)
    assert np.array_equal(read_gray(str(path)), GRAY)


@pytest.mark.parametrize("gain", [4, 16, 257])
def test_deep_sensors_fill_the_range(gain):
    assert np.array_equal(
        read_gray(saved(Image.fromarray(GRAY.astype(np.uint16) * gain), "PNG")), GRAY
    )


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(read_gray(saved(Image.fromarray(np.rot90(GRAY)), "PNG", exif=exif)), GRAY)


@pytest.mark.parametrize(
    "array",
    [GRAY[..., None], np.dstack([GRAY] * 3), GRAY / 255, GRAY.astype(int), np.asfortranarray(GRAY)],
)
def test_arrays(array):
    assert np.array_equal(read_gray(array), GRAY)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("nowhere.png", "nowhere.png: No such file"),
        (".", "Is a directory"),
        (b"", "empty"),
        (b"path,subject,eye", "not a JPEG"),
        (saved(Image.fromarray(GRAY), "PNG")[:600], "truncated"),
        (saved(Image.fromarray(GRAY), "JPEG")[:600], "truncated"),
        (b"P5 6000 6000 255\n", "6000x6000 is over the limit"),
        (b"P5 10000 10000 255\n", "over the limit"),
        (b"P5 60000 60000 255\n", "limit"),
        (GRAY.astype(float), "0 to 1, not 0 to 255"),
        (np.full((9, 9), np.nan), "0 to 1"),
        (np.zeros((0, 9), np.uint8), "no pixels"),
        (np.zeros((2, 9, 9), np.uint8), "shape"),
        (None, "not NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(source, cause):
    with pytest.raises(IrisError, match=cause):
        read_gray(source)

"""One eye, in the many ways that people bring it."""

import os
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from helpers.image_files import LEFT, RIGHT, record_2005, record_2011, saved
from irislatch import CaptureRejected, EnrollmentConflict, IrisError, Template, compare
from irislatch.core.template import CHECKSUM_BYTES, _checksum
from irislatch.vision.images import read_gray, read_pictures

TINY = np.arange(48, dtype=np.uint8).reshape(6, 8)


def cropped_and_masked(image):
    y, x = np.indices(image.shape)
    painted = np.where(np.hypot(x - 319.5, y - 239.5) > 111, 200, image)
    return np.where(y < 160, 128, painted).astype(np.uint8)[114:366, 152:488]


def turned(image, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(turn(image), "JPEG", exif=exif, quality=90)


def placed(image, scale, size, corner):
    small = cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA)
    return np.pad(
        small, [(c, s - c - n) for c, s, n in zip(corner, size, small.shape, strict=True)], "edge"
    )


WAYS = {
    **{f: lambda g, f=f: saved(g, f) for f in ("BMP", "JPEG", "JPEG2000", "TIFF", "PPM", "WEBP")},
    **{mode: lambda g, mode=mode: saved(g, "TIFF", mode) for mode in ("RGBA", "LA", "P", "CMYK")},
    "10 of 16 bits": lambda g: saved(g.astype(np.uint16) * 4),
    "16 bits on a pedestal": lambda g: saved(g.astype(np.uint16) * 3 + 30_000, "TIFF"),
    "16 bits with a hot pixel": lambda g: (
        np.pad(g.astype(np.uint16) * 4, ((0, 1), (0, 0)), constant_values=0)
        | (np.arange(481 * 640) == 5).reshape(481, 640) * np.uint16(65535)
    ),
    "16-bit color": lambda g: cv2.imencode(".png", np.dstack([g.astype(np.uint16) * 4] * 3))[
        1
    ].tobytes(),
    "16-bit PGM": lambda g: b"P5 640 480 4095\n" + (g.astype(">u2") * 16).astype(">u2").tobytes(),
    "16-bit JPEG 2000": lambda g: saved(g.astype(np.uint16) * 16, "JPEG2000"),
    "EXIF turned": lambda g: turned(g, 6, np.rot90),
    "EXIF mirrored": lambda g: turned(g, 2, np.fliplr),
    "dim": lambda g: g // 7,
    "dim with a glint": lambda g: np.where(g == 255, g, g // 7),
    "low contrast": lambda g: g // 7 + 150,
    "tight": lambda g: g[130:350, 210:430],
    "320x240": lambda g: placed(g[:, :600], 0.43, (240, 320), (30, 0)),
    "wide": lambda g: placed(g, 0.5, (300, 3000), (30, 2500)),
    "tall": lambda g: placed(g, 0.5, (2400, 340), (200, 10)),
    "12 megapixels": lambda g: cv2.resize(g, (4000, 3000)),
    "a speck in 12 megapixels": lambda g: placed(g, 0.43, (3000, 4000), (2100, 700)),
    **{f"2011 {f}": lambda g, f=f: record_2011({LEFT: g}, f) for f in ("raw", "PNG", "JPEG2000")},
    **{f"2005 {f}": lambda g, f=f: record_2005({LEFT: g}, f) for f in ("raw", "JPEG", "JPEG2000")},
    "2011 raw, 12 bits": lambda g: record_2011({LEFT: g.astype(np.uint16) * 16}, "raw"),
    "2011 flipped across": lambda g: record_2011({LEFT: g[:, ::-1]}, orientation=0b0110),
    "2005 flipped down": lambda g: record_2005({LEFT: g[::-1]}, "raw", orientation=0b1001),
    "2011 cropped and masked": lambda g: record_2011({LEFT: cropped_and_masked(g)}, kind=7),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_gives_a_matching_template(encoder, eye, way):
    template = encoder.encode(WAYS[way](read_gray(eye(1, 1))))
    assert compare(template, encoder.encode(eye(1))).distance < 0.2


@pytest.mark.parametrize("record", [record_2011, record_2005])
def test_a_records_labels_are_used(verifier, eye, record):
    left, right, shut = (read_gray(each) for each in (eye(1), eye(2), eye(1, openness=0)))
    half = verifier.enroll("s-1", record({LEFT: shut, RIGHT: right}, "raw"))
    assert (half.eye, [(each.eye, each.reason) for each in half.refused]) == (
        "right",
        [("left", "no_eye")],
    )
    assert verifier.enroll("s-1", record({LEFT: left, RIGHT: right}, "raw")).eye == "both"
    decision = verifier.verify("s-1", record({LEFT: left, RIGHT: shut}, "raw"))
    assert (decision.outcome, decision.missing_eye) == ("match", "right")
    with pytest.raises(IrisError, match="labeled as the left eye, not the right"):
        verifier.enroll("s-2", record({LEFT: left}, "raw"), "right")
    with pytest.raises(EnrollmentConflict, match="the left eye of"):
        verifier.enroll("s-1", record({RIGHT: left}, "raw"))


@pytest.mark.skipif("ISO_RECORDS" not in os.environ, reason="ISO_RECORDS names no folder")
def test_public_records(encoder):
    records = sorted(Path(os.environ["ISO_RECORDS"]).glob("*.iso"))
    assert records
    for path in records:
        expected = "iris_too_small" if read_gray(path).shape == (47, 76) else None
        assert {(each.reason, each.eye != "unknown") for each in encoder.assess(path)} == {
            (expected, True)
        }


@st.composite
def mutated(draw, data):
    changed = bytearray(data)
    for place, value in draw(
        st.lists(st.tuples(st.integers(4, len(data) - 1), st.integers(0, 255)), max_size=4)
    ):
        changed[place] = value
    return bytes(changed[: draw(st.integers(0, 3 * len(data)))])


SEEDS = [
    record_2011({LEFT: TINY, RIGHT: TINY}, "raw"),
    record_2011({LEFT: TINY}),
    record_2005({LEFT: TINY}, "raw"),
    record_2005({LEFT: TINY}),
]


@settings(max_examples=600)
@given(st.sampled_from(SEEDS).flatmap(mutated))
def test_a_damaged_record_gives_pictures_or_a_message(data):
    with suppress(IrisError):
        assert {(each.pixels.ndim, each.pixels.dtype.name) for each in read_pictures(data)} == {
            (2, "uint8")
        }


@settings(max_examples=400)
@given(
    mutated(
        bytes.fromhex("49524c54 0100 0123456789abcdef 0100 0200 0300 0100 04000000") + bytes(28)
    )
)
def test_a_forged_template_is_whole_or_refused(data):
    forged = data[:-CHECKSUM_BYTES] + _checksum(data[:-CHECKSUM_BYTES])
    try:
        template = Template.from_bytes(forged)
    except IrisError:
        return
    assert template.to_bytes() == forged
    assert compare(template, template).distance >= 0


def test_a_dark_photo_with_no_texture_is_a_retry(verifier, eye):
    verifier.enroll("s-1", eye(1))
    photo = read_gray(eye(1)).copy()
    cv2.circle(photo, (320, 240), 106, 22, -1)
    cv2.circle(photo, (320, 240), 38, 12, -1)
    photo = (
        np.dstack([cv2.GaussianBlur(photo, (0, 0), 1)] * 3)
        + np.uint8([0, 0, 1]) * (photo < 200)[..., None]
    )
    assert verifier.verify("s-1", photo).outcome == "retry"
    for image in (photo, np.zeros((480, 640), np.uint8)):
        with pytest.raises(CaptureRejected):
            verifier.enroll("s-2", image)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(2**34)
    with pytest.raises(IrisError, match="64 MiB"):
        read_gray(tmp_path / "huge.png")

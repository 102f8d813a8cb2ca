"""Pictures as files and as ISO/IEC 19794-6 records."""

import io
import struct

from PIL import Image

LEFT, RIGHT = 2, 1  # a record's labels


def saved(pixels, format="PNG", mode=None, **options):
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def content(pixels, format):
    return (
        pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()
        if format == "raw"
        else saved(pixels, format)
    )


def record_2011(eyes, format="PNG", orientation=0, kind=1):
    parts = []
    for number, (label, pixels) in enumerate(eyes.items(), 1):
        data, code = content(pixels, format), {"raw": 2, "JPEG2000": 10, "PNG": 14}[format]
        fields = number, label, kind, code, orientation, *pixels.shape[::-1], 8 * pixels.itemsize
        parts.append(
            struct.pack(">I14xB5xHBBBBHHB18xI", 57 + len(data), 1, *fields, len(data)) + data
        )
    body = b"".join(parts)
    return struct.pack(">4s4sIHBB", b"IIR", b"020", 16 + len(body), len(eyes), 0, len(eyes)) + body


def record_2005(eyes, format="JPEG2000", orientation=0):
    datas = {label: content(pixels, format) for label, pixels in eyes.items()}
    body = b"".join(
        struct.pack(">BH7xI", label, 1, len(data)) + data for label, data in datas.items()
    )
    code, size = (
        {"raw": 2, "JPEG": 6, "JPEG2000": 14}[format],
        next(iter(eyes.values())).shape[::-1],
    )
    fields = 45 + len(body), len(eyes), 45, orientation, code, *size, 8
    return struct.pack(">4s4sI2xBHH2xHHHB17x", b"IIR", b"010", *fields) + body

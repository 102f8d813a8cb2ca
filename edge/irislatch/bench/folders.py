"""Read the labels of a set from its folders, as IITD, CASIA and MMU lay them out."""

import re
from pathlib import Path

from irislatch.errors import IrisError
from irislatch.manifest import EYES, Sample

SUFFIXES = {".bmp", ".png", ".jpg", ".jpeg", ".jp2", ".tif", ".tiff", ".pgm", ".webp"}
# 01_L.bmp, left-2.png or S1001L01.jpg, but not the last letter of a word
SIDE_IN_NAME = re.compile(r"(?<![a-z])(left|right|l|r|os|od)(?![a-z])")


def read_folder(root: Path) -> list[Sample]:
    """Images at subject/eye/image, or at subject/image with the eye in the file's name."""
    samples = [
        _to_sample(path, path.relative_to(root).parts)
        for pattern in ("*/*", "*/*/*")
        for path in sorted(root.glob(pattern))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(root).parts)
    ]
    if not samples:
        raise IrisError(f"No images in {root}: looked for subject/eye/image and subject/image")
    return samples


def _to_sample(path: Path, parts: tuple[str, ...]) -> Sample:
    subject, *below = parts
    for name in below:
        if len(sides := {EYES[word] for word in SIDE_IN_NAME.findall(name.lower())}) == 1:
            return Sample(path, subject, sides.pop())
    raise IrisError(
        f"Cannot tell which eye {path} shows: put it in subject/left or subject/right,"
        " or end its name in _L or _R"
    )

"""Read the labels of a set from its folders, as IITD, CASIA and MMU lay them out."""

import re
from pathlib import Path

from irislatch.core.errors import IrisError
from irislatch.core.subject import normalize
from irislatch.datasets.manifest import EYES, Sample, read_manifest

SUFFIXES = re.compile(r"\.(bmp|png|jpe?g|jp2|tiff?|pgm|webp|iso|iir)", re.IGNORECASE)
# 01_L.bmp, left-2.png or S1001L01.jpg, but not the last letter of a word
SIDE_IN_NAME = re.compile(r"(?<![a-z])(left|right|l|r|os|od)(?![a-z])")


def read_samples(path: Path, split: str, subject_column: str = "subject") -> list[Sample]:
    """From a folder, or from one split of a manifest."""
    if path.is_dir():
        return read_folder(path)
    return read_manifest(path, split, subject_column=subject_column)


def read_folder(root: Path) -> list[Sample]:
    """Images at subject/eye/image, or at subject/image with the eye in the file's name."""
    files = image_files(root, "*/*") + image_files(root, "*/*/*")
    samples = [_to_sample(path, path.relative_to(root).parts) for path in files]
    if not samples:
        raise IrisError(f"No images in {root}: looked for subject/eye/image and subject/image")
    if all(sample.subject.lower() in EYES for sample in samples):
        raise IrisError(f"The folders in {root} name eyes, and not people; give the folder above")
    return samples


def image_files(root: Path, pattern: str) -> list[Path]:
    """In the order that people count: 2 before 10."""
    files = [
        path
        for path in root.glob(pattern)
        if SUFFIXES.fullmatch(path.suffix)
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(root).parts)
    ]
    return sorted(files, key=_with_padded_numbers)


def _with_padded_numbers(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _to_sample(path: Path, parts: tuple[str, ...]) -> Sample:
    subject, *below = parts
    for name in below:
        sides = {EYES[word] for word in SIDE_IN_NAME.findall(name.lower())}
        if len(sides) == 1:
            return Sample(path, normalize(subject), sides.pop())
    raise IrisError(
        f"Cannot tell which eye {path} shows: put it in subject/left or subject/right,"
        " or end its name in _L or _R"
    )

"""Manifests: CSV files that list labeled eye images."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.core.errors import Eye, IrisError
from irislatch.core.files import read_text
from irislatch.core.subject import normalize

REQUIRED = ["path", "subject", "eye"]
CIRCLES = ["pupil_x", "pupil_y", "pupil_r", "iris_x", "iris_y", "iris_r"]
EYES: dict[str, Eye] = {
    "left": "left",
    "l": "left",
    "os": "left",
    "right": "right",
    "r": "right",
    "od": "right",
}
SPLITS = ["train", "test"]
NO_ATTACK = [
    *("none", "no", "false", "0", "-", "n/a", "na"),
    *("live", "bona fide", "bonafide", "genuine", "real"),
]


@dataclass(frozen=True)
class Sample:
    path: Path
    subject: str
    eye: Eye
    split: str = ""
    mask: Path | None = None
    boundaries: Boundaries | None = None
    attack: str = ""  # its kind, such as "print" or "lens"; empty for a live, bare eye

    @property
    def identity(self) -> tuple[str, Eye]:
        """One person's two eyes are as different as strangers'."""
        return self.subject, self.eye


def read_manifest(
    path: Path, split: str, *, subject_column: str = "subject", may_be_empty: bool = False
) -> list[Sample]:
    """The rows of one split, or of "all". A manifest that names no splits is used whole."""
    try:
        lines = io.StringIO(read_text(path), newline=None).readlines()
        samples = _parse(lines, path.resolve().parent, _column(subject_column))
    except (ValueError, csv.Error) as error:
        raise IrisError(f"Cannot read {path}: {error}") from error
    has_splits = split != "all" and any(sample.split for sample in samples)
    if has_splits:
        samples = [sample for sample in samples if sample.split == split]
    if not samples and not may_be_empty:
        missing = f"lists no {split} images in its split column" if has_splits else "has no rows"
        raise IrisError(f"{path} {missing}")
    return samples


def live_only(samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if not sample.attack]


def write_manifest(path: Path, samples: Iterable[Sample]) -> None:
    def portable(file: Path) -> Path:
        return file.relative_to(path.parent) if file.is_relative_to(path.parent) else file

    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*REQUIRED, "split", "mask", *CIRCLES])
        for sample in samples:
            mask = portable(sample.mask) if sample.mask else ""
            row = [portable(sample.path), sample.subject, sample.eye, sample.split, mask]
            for circle in sample.boundaries or ():
                row += [f"{circle.x:.2f}", f"{circle.y:.2f}", f"{circle.radius:.2f}"]
            table.writerow(row)


def _parse(lines: list[str], folder: Path, subject_column: str) -> list[Sample]:
    start, delimiter, header = _find_header(lines, ["path", subject_column, "eye"])
    samples: list[Sample] = []
    first_rows: dict[Path, int] = {}
    for number, cells in enumerate(csv.reader(lines[start:], delimiter=delimiter), start + 1):
        row = dict(zip(header, map(str.strip, cells), strict=False))
        if not any(row.values()):
            continue
        try:
            sample = _to_sample(row | {"subject": row.get(subject_column, "")}, folder)
            if sample.path in first_rows:
                raise ValueError(f"the image is already in row {first_rows[sample.path]}")
            if samples and bool(sample.split) != bool(samples[0].split):
                raise ValueError("give every row a split, or none")
        except (ValueError, IrisError) as error:
            raise ValueError(f"row {number}: {error}") from error
        first_rows[sample.path] = number
        samples.append(sample)
    return samples


def _find_header(lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    """Spreadsheets put titles above the header, and choose the delimiter by locale."""
    for number, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t":
            names = [_column(name) for name in next(csv.reader([line], delimiter=delimiter))]
            if set(required) <= set(names):
                return number, delimiter, names
    raise ValueError(f"it needs a header with the columns {', '.join(required)}")


def _column(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def _to_sample(row: dict[str, str], folder: Path) -> Sample:
    def file(column: str) -> Path:
        return folder / row[column].replace("\\", "/")

    missing = [column for column in REQUIRED if not row.get(column)]
    if missing:
        raise ValueError(f"the {missing[0]} is missing")
    if row["eye"].lower() not in EYES:
        raise ValueError(f"the eye must be left or right, not {row['eye']!r}")
    split = row.get("split", "").lower()
    if split and split not in SPLITS:
        raise ValueError(f"the split must be train or test, not {row['split']!r}")
    mask = file("mask") if row.get("mask") else None
    eye = EYES[row["eye"].lower()]
    # Pasted names bring no-break spaces, which nobody could type at a kiosk.
    subject = normalize(row["subject"].replace("\N{NO-BREAK SPACE}", " "))
    attack = row.get("attack", "").lower()
    kind = "" if _column(attack) in map(_column, NO_ATTACK) else attack
    return Sample(file("path"), subject, eye, split, mask, _to_boundaries(row), kind)


def _to_boundaries(row: dict[str, str]) -> Boundaries | None:
    cells = [row.get(column, "") for column in CIRCLES]
    if not any(cells):
        return None
    if not all(cells):
        raise ValueError(f"{CIRCLES[cells.index('')]} is missing")
    values = [float(cell.replace(",", ".")) for cell in cells]
    pupil = Ellipse(*values[:3])
    iris = Ellipse(*values[3:])
    if not all(map(math.isfinite, values)) or not 0 < pupil.radius < iris.radius:
        raise ValueError("the circles need 0 < pupil_r < iris_r")
    return Boundaries(pupil, iris)

"""Training data, kept apart by camera: one manifest each."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.datasets.manifest import Sample

HELD_OUT_SHARE = 0.15
MIN_HELD_OUT_SUBJECTS = 3


def hold_out(samples: list[Sample], manifest: Path) -> tuple[list[Sample], list[Sample]]:
    """Split off whole subjects for calibration. The choice depends on their names alone."""
    subjects = sorted(
        {sample.subject for sample in samples},
        key=lambda subject: hashlib.sha256(subject.encode()).digest(),
    )
    if len(subjects) < 2 * MIN_HELD_OUT_SUBJECTS:
        needed = 2 * MIN_HELD_OUT_SUBJECTS
        raise IrisError(f"{manifest} has {len(subjects)} subjects to train on; it needs {needed}")
    aside = set(subjects[: max(MIN_HELD_OUT_SUBJECTS, round(HELD_OUT_SHARE * len(subjects)))])
    return (
        [sample for sample in samples if sample.subject not in aside],
        [sample for sample in samples if sample.subject in aside],
    )


def shares(sizes: Sequence[int]) -> np.ndarray:
    """How often to draw from each camera: more from a large one, without drowning the small."""
    weights = np.array(sizes) ** 0.4
    return weights / weights.sum()

"""Several frames of one eye as one template, with less noise than any of them."""

from collections.abc import Sequence

import numpy as np

from irislatch.core.template import Template
from irislatch.encoding.encoder import Encoder
from irislatch.encoding.stages import Stages
from irislatch.matching.pair import best_shift, compare
from irislatch.vision.binarize import binarize
from irislatch.vision.maps import shrink

MAX_FRAMES = 3  # more would gain little, and make strangers more alike
LEAST_WEIGHT = 1e-6  # so that a place hidden in every frame has an average too


def average(encoder: Encoder, first: Stages, others: Sequence[Stages]) -> Template:
    """The first frame, averaged with those of the others that surely show the same eye."""
    frames = _of_one_eye(encoder, first, others)
    if len(frames) == 1:
        return first.template
    features, visible = map(np.array, zip(*(_aligned(each, first) for each in frames), strict=True))
    weights = visible[:, None] + LEAST_WEIGHT
    mean = (features * weights).sum(0) / weights.sum(0)
    # Only what most frames saw: keeping all that any of them saw makes strangers more alike.
    manifest = encoder.bundle.manifest
    trusted = min(each.quality.trusted for each in frames)  # a pattern does not average out
    return binarize(mean, visible.mean(0), manifest.binarization, manifest.code, trusted)


def _of_one_eye(encoder: Encoder, first: Stages, others: Sequence[Stages]) -> list[Stages]:
    """An average of two eyes would match both, so every frame must match every other."""
    frames = [first]
    threshold = encoder.threshold()
    for other in others:
        if len(frames) == MAX_FRAMES:
            break
        is_usable = not (first.quality.flaw() or other.quality.flaw())
        distances = (compare(other.template, each.template).distance for each in frames)
        if is_usable and max(distances) <= threshold:
            frames.append(other)
    return frames


def _aligned(frame: Stages, first: Stages) -> tuple[np.ndarray, np.ndarray]:
    """Its features and their visibility, turned to lie as the first frame's do."""
    shift = best_shift(frame.template, first.template)
    visible = shrink(frame.visible, frame.features.shape[1:])
    return np.roll(frame.features, shift, -1), np.roll(visible, shift, -1)

"""From FeatNet's features to bits."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from irislatch.core.errors import IrisError
from irislatch.core.template import CodeFormat, Template
from irislatch.vision.maps import shrink

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True)
class Binarization:
    # Each row's own mean also removes the shading that all eyes share under one camera.
    mean_of: Literal["row", "map"]
    fragile_band: float


def binarize(
    features: np.ndarray,
    visible: np.ndarray,
    rule: Binarization,
    format: CodeFormat,
    trusted: float = 1,
) -> Template:
    """A bit is 1 above the visible mean. Bits that are hidden, or near that mean, are masked.

    So are all but the `trusted` share of the rows.
    """
    if not math.isfinite(features.sum() + visible.sum()):
        raise IrisError("The bundle's networks gave values that are not numbers")
    seen = shrink(visible, format.shape[1:]) > 0.5
    axes = (-1,) if rule.mean_of == "row" else (-2, -1)
    weight = seen.astype(np.float32)
    total = np.maximum(weight.sum(axes, keepdims=True), 1)
    centered = features - (features * weight).sum(axes, keepdims=True) / total
    mask = seen & (np.abs(centered) > rule.fragile_band)
    if trusted < 1:
        mask &= _evenly_spread(format) < trusted
    return Template(centered > 0, mask, format)


def _evenly_spread(format: CodeFormat) -> np.ndarray:
    """A number from 0 to 1 for each row, such that those under any limit lie evenly apart."""
    features, rows, _ = format.shape
    return (np.arange(rows * features) * GOLDEN_RATIO % 1).reshape(rows, features).T[..., None]

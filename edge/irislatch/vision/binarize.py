"""From FeatNet's features to bits."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from irislatch.errors import IrisError
from irislatch.template import CodeFormat, Template
from irislatch.vision.maps import shrink


@dataclass(frozen=True)
class Binarization:
    # Each row's own mean also removes the shading that all eyes share under one camera.
    mean_of: Literal["row", "map"]
    fragile_band: float


def binarize(
    features: np.ndarray, visible: np.ndarray, rule: Binarization, format: CodeFormat
) -> Template:
    """A bit is 1 above the visible mean. Bits that are hidden, or near that mean, are masked."""
    if not math.isfinite(features.sum() + visible.sum()):
        raise IrisError("The bundle's networks gave values that are not numbers")
    seen = shrink(visible, format.shape[1:]) > 0.5
    axes = (-1,) if rule.mean_of == "row" else (-2, -1)
    weight = seen.astype(np.float32)
    total = np.maximum(weight.sum(axes, keepdims=True), 1)
    centered = features - (features * weight).sum(axes, keepdims=True) / total
    return Template(centered > 0, seen & (np.abs(centered) > rule.fragile_band), format)

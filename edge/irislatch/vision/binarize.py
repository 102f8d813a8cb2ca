"""From FeatNet's features to bits."""

import cv2
import numpy as np

from irislatch.errors import IrisError
from irislatch.template import CodeFormat, Template


def binarize(
    features: np.ndarray, visible: np.ndarray, fragile_band: float, format: CodeFormat
) -> Template:
    """A bit is 1 above its row's mean. Bits that are hidden, or close to that mean, are masked.

    Taking each row's own mean removes the shading that all eyes share under one camera.
    """
    if not (np.isfinite(features).all() and np.isfinite(visible).all()):
        raise IrisError("The bundle's networks gave values that are not numbers")
    _, rows, columns = format.shape
    seen = cv2.resize(visible, (columns, rows), interpolation=cv2.INTER_AREA) > 0.5
    row_mean = (features * seen).sum(-1, keepdims=True) / seen.sum(-1, keepdims=True).clip(1)
    centered = features - row_mean
    return Template(centered > 0, seen & (np.abs(centered) > fragile_band), format)

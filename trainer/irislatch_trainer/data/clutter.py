"""Model-labelled lashes and glints. Public masks count both as iris."""

import cv2
import numpy as np

from irislatch_trainer.networks.unets import STRIP_SHAPE

ROWS, COLUMNS = STRIP_SHAPE
FROM_TOP = np.minimum(np.arange(COLUMNS), COLUMNS - 1 - np.arange(COLUMNS)) * 360 / COLUMNS
PUPIL_RIM = 4  # rows that may be dark with pupil


def clear_iris(strip: np.ndarray, between_lids: np.ndarray) -> np.ndarray:
    """The part of a strip's mask that is neither lash nor glint. Both are from 0 to 1."""
    iris = between_lids > 0.5
    clean = iris & (FROM_TOP > 80)
    if clean.mean() < 0.05:
        return between_lids
    tone = float(np.median(strip[clean]))
    spread = float(np.median(np.abs(strip[clean] - tone)))
    glints = strip > max(0.3 * tone + 0.7, tone + 0.25)

    # A crypt is as dark as a lash, but only a lash hangs from the upper lid.
    background = cv2.morphologyEx(strip, cv2.MORPH_CLOSE, np.ones((5, 15), np.uint8))
    thin = (strip < background - max(2.5 * spread, 0.08 * tone)) & (strip < 0.9 * tone)
    dense = strip < min(tone - 4 * spread, 0.62 * tone)  # a lid's shadow is lighter, and usable
    dark = (thin & (FROM_TOP < 85)) | (dense & (FROM_TOP < 115))
    dark[:PUPIL_RIM] = False
    _, blobs = cv2.connectedComponents(dark.view(np.uint8))
    lashes = np.isin(blobs, blobs[dark & ~iris])
    return between_lids * (1 - np.maximum(_grow(glints, 5), _grow(lashes, 3)))


def _grow(region: np.ndarray, size: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((size, size), np.uint8))

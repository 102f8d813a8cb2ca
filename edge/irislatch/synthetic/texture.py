"""The pattern of one imaginary iris."""

import cv2
import numpy as np

ROWS = 96
COLUMNS = 768


def smooth_noise(
    rng: np.random.Generator, cells: tuple[int, int], shape: tuple[int, int]
) -> np.ndarray:
    """Noise of about unit spread that varies over a coarse grid and wraps from right to left."""
    coarse = rng.standard_normal(cells, dtype=np.float32)
    rows, columns = shape
    pad = round(2 * columns / cells[1])
    wrapped = np.pad(coarse, ((0, 0), (2, 2)), mode="wrap")
    fine = cv2.resize(wrapped, (columns + 2 * pad, rows), interpolation=cv2.INTER_CUBIC)
    return fine[:, pad : pad + columns]


def iris_texture(rng: np.random.Generator) -> np.ndarray:
    """Brightness near 1, with rows from the pupil to the limbus and columns around it."""

    def noise(rows: int, columns: int) -> np.ndarray:
        return smooth_noise(rng, (rows, columns), (ROWS, COLUMNS))

    outward = np.linspace(0, 1, ROWS, dtype=np.float32)[:, None]
    past_collarette = outward - rng.uniform(0.25, 0.45) - 0.05 * noise(1, 32)
    fibers = noise(5, 192) + noise(10, 96) + 0.6 * noise(24, 256)
    mottle = noise(6, 32) + noise(14, 64)
    crypts = np.clip(noise(9, 64) - rng.uniform(0.8, 1.4), 0, 0.6)
    furrows = np.clip(noise(32, 12) - 1, 0, 1) * (outward > 0.6)
    relief = (
        0.05 * fibers * (1.2 - 0.7 * outward)
        + 0.035 * mottle
        + 0.08 * np.exp(-((past_collarette / 0.05) ** 2))
        - 0.5 * crypts * np.exp(-((past_collarette / 0.3) ** 2))
        - 0.08 * furrows
    )
    shading = rng.uniform(-0.2, 0.1) * outward**3 - rng.uniform(0, 0.2) * (1 - outward) ** 4
    return (1 + rng.uniform(0.7, 1.4) * relief + shading).astype(np.float32)

"""The classic iris codes that the UniNet paper compares with, and the grids it tunes them over.

Each filters a strip. The signs of the responses are the code.
"""

import hashlib
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import cv2
import numpy as np

from irislatch.core.template import CodeFormat, Template

ROW_STEP = 2  # neighboring rows repeat each other, and matching them all would double the time
MAX_SHIFT = 16
LOBE_WEIGHTS = {2: (1, -1), 3: (1, -2, 1)}  # by the number of lobes


class Filter(Protocol):
    def __call__(self, strip: np.ndarray) -> list[np.ndarray]: ...


@dataclass(frozen=True)
class Gabor:
    """Daugman's 2D wavelets. Each scale is a width, a height and a frequency in pi a pixel."""

    scales: tuple[tuple[float, float, float], ...]

    def __call__(self, strip: np.ndarray) -> list[np.ndarray]:
        responses = []
        for width, height, frequency in self.scales:
            x = _offsets(width)
            y = _offsets(height)
            envelope = np.exp(-((x / width) ** 2) - (y[:, None] / height) ** 2)
            for wave in (np.cos(frequency * np.pi * x), np.sin(frequency * np.pi * x)):
                flat = (envelope * wave).sum() / envelope.sum()
                responses.append(_filter_ring(strip, envelope * (wave - flat)))
        return responses


@dataclass(frozen=True)
class LogGabor:
    """Masek's 1D filter, along each row."""

    wavelength: int
    bandwidth: float  # sigma over the center frequency

    def __call__(self, strip: np.ndarray) -> list[np.ndarray]:
        columns = strip.shape[1]
        frequency = np.arange(1, columns // 2 + 1) / columns
        gain = np.exp(
            -(np.log(frequency * self.wavelength) ** 2) / (2 * np.log(self.bandwidth) ** 2)
        )
        spectrum = np.fft.rfft(strip[::ROW_STEP]) * np.append(0, gain)
        response = np.fft.ifft(spectrum, columns)
        return [response.real, response.imag]


@dataclass(frozen=True)
class Ordinal:
    """Sun and Tan's Gaussian lobes of alternating sign, side by side."""

    lobes: int
    size: int
    distance: int
    sigma: float

    def __call__(self, strip: np.ndarray) -> list[np.ndarray]:
        line = cv2.getGaussianKernel(self.size, self.sigma)
        kernel = np.zeros((self.size, self.size + (self.lobes - 1) * self.distance))
        for lobe, weight in enumerate(LOBE_WEIGHTS[self.lobes]):
            left = lobe * self.distance
            kernel[:, left : left + self.size] += weight * line * line.T
        return [_filter_ring(strip, kernel)]


GRIDS: dict[str, list[Filter]] = {
    "2D Gabor": [
        Gabor(((3, 1.5, 0.4), (5, 1.5, 0.2), (7, 1.5, 0.1))),
        Gabor(((3, 1.5, 0.4), (5, 1.5, 0.3), (7, 1.5, 0.2))),
        Gabor(((5, 2, 0.3), (7, 2, 0.2), (9, 2, 0.1))),
        Gabor(((3, 2, 0.3), (6, 2, 0.2), (9, 2, 0.1))),
        Gabor(((5, 1.5, 0.3), (7, 1.5, 0.2), (9, 1.5, 0.1))),
    ],
    "1D log-Gabor": [
        LogGabor(*point) for point in product(range(15, 41), (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6))
    ],
    "Ordinal": [
        Ordinal(*point) for point in product((2, 3), (5, 7, 9), (5, 9, 13, 17), (1.5, 1.7, 1.9))
    ],
}


def encode_strip(method: Filter, strip: np.ndarray, visible: np.ndarray) -> Template:
    code = np.array(method(strip)) > 0
    code_id = hashlib.sha256(repr(method).encode()).hexdigest()[:16]
    format = CodeFormat(code_id, code.shape, MAX_SHIFT, full_overlap=0)
    return Template(code, np.broadcast_to(visible[::ROW_STEP], code.shape), format)


def _offsets(size: float) -> np.ndarray:
    """From a kernel's center, out to where its envelope has faded."""
    reach = round(2.5 * size)
    return np.arange(-reach, reach + 1)


def _filter_ring(strip: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    wrap = kernel.shape[1]
    ring = cv2.copyMakeBorder(strip, 0, 0, wrap, wrap, cv2.BORDER_WRAP)
    return cv2.filter2D(ring, cv2.CV_32F, kernel)[::ROW_STEP, wrap:-wrap]

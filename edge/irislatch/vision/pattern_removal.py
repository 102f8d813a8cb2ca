"""Take bands and meshes out of a frame, whatever their angle, period or waveform.

What repeats, or runs straight, gathers in a few points or lines of the spectrum. An eye does not.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from irislatch.core.boundaries import Ellipse
from irislatch.vision.maps import shrink

REACH = 2.0  # iris radii around the iris's center
LARGEST_RADIUS = 128  # pixels; a larger iris is studied smaller, as a strip shows no more
DETAIL = 0.04  # iris radii; so fine that edges, which would swamp the spectrum, are thin lines
EDGE = 3.0  # detail over so many times its usual size is the eye's, and is clipped
PEAK = 5.0  # times the power around it
NEIGHBORHOOD = 15  # points of the spectrum
LEAST_RESPONSE = 0.04
TAPER = 0.15  # of the window, at each side
ROUNDS = 3
BLACK = 8  # gray levels, which keep the logarithm of a pupil from being all noise


def without_pattern(image: np.ndarray, iris: Ellipse) -> Iterator[np.ndarray]:
    """Two tries: for a pattern that scales the light, as flicker does, and for one that adds."""
    window = iris.window(REACH, REACH)
    gray = image[window].astype(np.float32)
    scaled = (gray + BLACK) * cv2.exp(-_pattern_in(cv2.log(gray + BLACK), iris.radius)) - BLACK
    yield _pasted(image, window, scaled)
    yield _pasted(image, window, gray - _pattern_in(gray, iris.radius))


def roughly_without_pattern(image: np.ndarray) -> np.ndarray:
    """For a frame whose pattern is so strong that it hides where the eye is."""
    height, width = image.shape
    everywhere = Ellipse(width / 2, height / 2, max(width, height) / (2 * REACH))
    return next(without_pattern(image, everywhere))


def _pasted(image: np.ndarray, window: tuple[slice, slice], gray: np.ndarray) -> np.ndarray:
    cleaned = image.copy()
    cleaned[window] = gray.round().clip(0, 255)
    return cleaned


def _pattern_in(gray: np.ndarray, radius: float) -> np.ndarray:
    if radius > LARGEST_RADIUS:
        size = [max(round(side * LARGEST_RADIUS / radius), 1) for side in gray.shape[::-1]]
        small = cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
        return cv2.resize(_pattern_in(small, LARGEST_RADIUS), gray.shape[::-1])

    sigma, (rows, columns) = DETAIL * radius, gray.shape
    shape = cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)
    taper = np.outer(_taper(rows), _taper(columns))
    response = _detail_response(shape, sigma)
    pattern, padded = np.zeros_like(gray), np.zeros(shape, np.float32)
    peaks = np.zeros(shape, np.float32)
    # Clipping takes some of a strong pattern too, so each round finds what the last one left.
    for _ in range(ROUNDS):
        rest = gray - pattern
        detail = rest - cv2.GaussianBlur(rest, (0, 0), sigma)
        limit = EDGE * float(np.median(np.abs(detail[::4, ::3])))
        padded[:rows, :columns] = detail.clip(-limit, limit) * taper
        spectrum = cv2.dft(padded, flags=cv2.DFT_COMPLEX_OUTPUT)
        peaks = np.maximum(peaks, _peaks(spectrum))
        spectrum *= (peaks / response)[..., None]
        found = cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)[:rows, :columns]
        pattern += found / np.maximum(taper, 0.5)
    return pattern


def _peaks(spectrum: np.ndarray) -> np.ndarray:
    """1 where the power stands out from that around it, and 0 elsewhere."""
    power = np.fft.fftshift(spectrum[..., 0] ** 2 + spectrum[..., 1] ** 2)
    level = cv2.log(cv2.GaussianBlur(power, (3, 3), 0) + 1e-12)
    coarse = shrink(level, tuple((side + 1) // 2 for side in level.shape))
    # OpenCV takes a wide median of 8 bits only.
    steps = cv2.convertScaleAbs(coarse - coarse.min(), alpha=8)
    usual = cv2.medianBlur(steps, NEIGHBORHOOD).astype(np.float32) / 8 + coarse.min()
    stands_out = level > cv2.resize(usual, level.shape[::-1]) + np.log(PEAK)
    return np.fft.ifftshift(stands_out)


def _detail_response(shape: tuple[int, int], sigma: float) -> np.ndarray:
    """How much of each frequency is left after taking a Gaussian blur away."""
    down, across = (np.exp(-2 * (np.pi * sigma * np.fft.fftfreq(n)) ** 2) for n in shape)
    response = 1 - np.outer(down, across).astype(np.float32)
    return np.where(response > LEAST_RESPONSE, response, np.float32(np.inf))


def _taper(length: int) -> np.ndarray:
    inward = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return (np.sin(np.minimum(inward / (TAPER * length), 1) * np.pi / 2) ** 2).astype(np.float32)

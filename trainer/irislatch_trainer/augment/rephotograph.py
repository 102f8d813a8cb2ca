"""A surround put back into a frame's geometry: to lay it over another, or to photograph it anew."""

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.vision.maps import to_levels
from irislatch.vision.surround import COLUMNS, INNERMOST, IRIS_ROWS, OUTERMOST, ROWS
from irislatch_trainer.augment.optics import log_uniform


def surround_at(surround: np.ndarray, dilation: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What it shows at points in iris radii from the center."""
    reach, angle = cv2.cartToPolar(-y, x)  # clockwise from 12 o'clock
    knots = (0, INNERMOST * dilation, dilation, 1, OUTERMOST, 2 * OUTERMOST - 1)
    knot_rows = (IRIS_ROWS.start / 2, 0, IRIS_ROWS.start, IRIS_ROWS.stop, ROWS, IRIS_ROWS.stop + 4)
    rows = (np.interp(reach, knots, knot_rows) - 0.5).clip(0, ROWS - 1).astype(np.float32)
    columns = angle * (COLUMNS / (2 * np.pi)) - 0.5
    return cv2.remap(surround, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def through_cheap_camera(
    rng: Generator, surround: np.ndarray, dilation: float, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """With few pixels, a sensor's noise, sharpening and JPEG's blocks, which all lie square."""
    radius = log_uniform(rng, 40, 100)
    return photograph(rng, as_frame(surround, dilation, radius), radius, x, y)


def frame_points(radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The x and y, in iris radii, of each pixel of a square that holds a surround."""
    side = round(2 * OUTERMOST * radius) + 4
    down, across = (np.indices((side, side), np.float32) - side / 2) / radius
    return across, down


def as_frame(surround: np.ndarray, dilation: float, radius: float) -> np.ndarray:
    return surround_at(cv2.blur(surround, (3, 1)), dilation, *frame_points(radius))


def photograph(
    rng: Generator, frame: np.ndarray, radius: float, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """What a camera makes of a frame whose iris has this radius, at the points (x, y)."""
    frame = cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.3, 1))
    frame += rng.standard_normal(frame.shape, dtype=np.float32) * log_uniform(rng, 0.4, 2.5) / 255
    if rng.random() < 0.3:
        frame += rng.uniform(0.3, 1.5) * (frame - cv2.GaussianBlur(frame, (0, 0), 1.2))
    pixels = (255 * frame).round().clip(1, 255).astype(np.uint8)
    if rng.random() < 0.5:
        quality = int(rng.integers(55, 96))
        _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    middle = len(frame) / 2
    return cv2.remap(to_levels(pixels), middle + radius * x, middle + radius * y, cv2.INTER_LINEAR)

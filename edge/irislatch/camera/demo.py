"""A camera that renders people who approach, blink, come into focus and leave."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.synthetic.eyes import Shot, as_print, render_eye, with_wider_pupil


class Visitor(NamedTuple):
    eye: int
    holds_print: bool = False  # of that eye


FRAME_RATE = 30
ENROLLED = 1, 2  # by `irislatch demo` and `serve --demo`
VISITORS = (*map(Visitor, ENROLLED), Visitor(4), Visitor(1, holds_print=True))
SIZE = (640, 480)
BACKDROP = 34
VISIT_SECONDS = 7
BLINK_START = 1.45  # seconds into a visit
BLINK_END = 1.65
# Each as (seconds, values) to interpolate between. At a scale of 0 nobody is there.
SCALE = (0.4, 0.5, 1.5, 4.4, 4.8, 4.9), (0, 0.22, 1, 1, 0.3, 0)
BLUR = (0.5, 1.7, 2.2), (2, 7, 0.3)
PUPIL_GROWTH = (1.7, 3, 4.4), (0.03, -0.03, 0.01)  # it narrows in the screen's light


def visits(visitors: Sequence[Visitor]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng()
    grain = rng.normal(0, 1.5, (SIZE[1] + 64, SIZE[0])).round().astype(np.int8)
    for eye, holds_print in cycle(visitors):
        shot = Shot(
            seed=int(rng.integers(2**31)), tilt=rng.uniform(-5, 5), dilation=rng.uniform(0.34, 0.44)
        )
        open_eye, boundaries, _ = render_eye(eye, shot)
        shut_eye = render_eye(eye, replace(shot, openness=0)).image
        printed = as_print(open_eye)
        for second in np.arange(0, VISIT_SECONDS, 1 / FRAME_RATE).tolist():
            if holds_print:
                face = printed
            elif BLINK_START < second < BLINK_END:
                face = shut_eye
            else:
                face = with_wider_pupil(open_eye, boundaries, np.interp(second, *PUPIL_GROWTH))
            frame = _frame_at(face, second)
            yield cv2.add(frame, grain[rng.integers(64) :][: SIZE[1]], dtype=cv2.CV_8U)


def _frame_at(face: np.ndarray, second: float) -> np.ndarray:
    scale = float(np.interp(second, *SCALE))
    if scale < 0.1:
        return np.full_like(face, BACKDROP)
    move = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), 0, scale)
    move[:, 2] += 14 * np.sin(1.7 * second), 8 * np.cos(2.3 * second)
    moved = cv2.warpAffine(face, move, SIZE, borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(moved, (0, 0), float(np.interp(second, *BLUR)))

"""How far the lids have moved against the iris, from one frame to another.

In a picture, lids and iris move as one. In a blink, the upper lid alone comes down; and when the
gaze shifts, both lids seem to slide the other way.
"""

from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.vision.thumbnail import MIDDLE, RADIUS, Thumbnail

IN_PLACE, NEAR, FAR = 2, 4, 12  # pixels
ALIKE = 0.6  # correlation
UNTURNED = 0.8  # the same; the lids of a picture that turns fit worse, and in the wrong place
# Nineteen lids in twenty have more of both. A blank card has not, even in a noisy camera.
LEAST_SKIN_DETAIL = 0.008
LEAST_SKIN_TONE = 0.7  # as a share of the iris's


class LidGauge:
    """Measures later thumbnails against the first."""

    def __init__(self, first: Thumbnail) -> None:
        top, bottom = first.upper_lid, first.lower_lid
        reach = first.pupil_radius + 0.15
        edges = _edges(first)
        self._pupil = _Patch.of(edges, max(top + 0.3, -reach), max(top + 0.8, reach), reach)
        self._upper_lid = _Patch.of(edges, top - 0.35, top + 0.15, 0.8)
        self._lid_height = top
        self._has_skin = _has_skin(first)
        upright = _upright(edges)
        self._lashes = (
            _Patch.of(upright, top - 0.45, top - 0.1, 1.2),
            _Patch.of(upright, bottom + 0.1, bottom + 0.45, 1.2),
        )

    def measure(self, later: Thumbnail) -> np.ndarray | None:
        """In iris radii, how far the upper lid went down, and both lids to the right.

        None if the pupil cannot be found again, or something blank lies over the eye.
        """
        if not (self._has_skin and _has_skin(later)):
            return None
        edges = _edges(later)
        pupil = self._pupil.shift_in(edges, NEAR, NEAR)
        if pupil is None:
            return None
        down = later.upper_lid - self._lid_height - pupil.imag
        # The locator may take lashes or a shadow for the lid, so the lid must have left its place.
        if self._upper_lid.shift_in(edges, NEAR, IN_PLACE) is not None:
            down = np.clip(down, -1 / RADIUS, 1 / RADIUS)
        upright = _upright(edges)
        lashes = (each.shift_in(upright, FAR, NEAR, UNTURNED) for each in self._lashes)
        # A picture that turns moves its lids in opposite ways, so only what they share counts.
        sideways = median([0, *(0 if each is None else (each - pupil).real for each in lashes)])
        return np.array([down, sideways])


class _Patch(NamedTuple):
    pixels: np.ndarray
    top: int
    left: int

    @classmethod
    def of(cls, edges: np.ndarray, top: float, bottom: float, half_width: float) -> "_Patch":
        first_row, last_row, left, right = (
            MIDDLE + round(each * RADIUS) for each in (top, bottom, -half_width, half_width)
        )
        return cls(edges[first_row : last_row + 1, left : right + 1], first_row, left)

    def shift_in(
        self, edges: np.ndarray, sideways: int, upright: int, alike: float = ALIKE
    ) -> complex | None:
        """In iris radii. It is looked for within so many pixels of where it was."""
        height, width = self.pixels.shape
        top, left = max(self.top - upright, 0), max(self.left - sideways, 0)
        around = edges[top : self.top + height + upright, left : self.left + width + sideways]
        likeness = cv2.matchTemplate(around, self.pixels, cv2.TM_CCOEFF_NORMED)
        if (best := likeness.max()) < alike:
            return None
        # A lid is a line, which fits nearly as well anywhere along itself. So take the least move.
        rows, columns = np.nonzero(likeness >= best - 0.05)
        moves = (left + columns - self.left) + 1j * (top + rows - self.top)
        return complex(moves[np.abs(moves).argmin()]) / RADIUS


def _has_skin(thumbnail: Thumbnail) -> bool:
    """Above the upper lid. A card that slides over a picture moves as a lid does."""
    place = thumbnail.upper_lid - 0.8, thumbnail.upper_lid - 0.3, 0.8
    light = cv2.GaussianBlur(cv2.log(thumbnail.gray + 20), (5, 5), 1.2)  # smoother than noise
    detail = _Patch.of(np.abs(cv2.Laplacian(light, cv2.CV_32F, ksize=3)), *place).pixels
    tone = cv2.mean(_Patch.of(thumbnail.gray, *place).pixels)[0]
    iris_tone = cv2.mean(_Patch.of(thumbnail.gray, 0.4, 0.8, 0.6).pixels)[0]
    return tone > LEAST_SKIN_TONE * iris_tone and float(np.median(detail)) > LEAST_SKIN_DETAIL


def _edges(thumbnail: Thumbnail) -> np.ndarray:
    light = cv2.log(thumbnail.gray + 20)
    detail = light - cv2.blur(light, (9, 9))
    return detail.clip(-0.2, 0.2)  # or a glint, which stays with the lamp, would outweigh a lid


def _upright(edges: np.ndarray) -> np.ndarray:
    """Only these edges show a move to the side."""
    return cv2.Sobel(edges, cv2.CV_32F, 1, 0)

"""How far the lids have moved against the iris, from one frame to another.

In a picture, lids and iris move as one. In a blink, the upper lid alone comes down; and when the
gaze shifts, both lids seem to slide the other way.
"""

from statistics import median

import cv2
import numpy as np

from irislatch.vision.thumbnail import MIDDLE, RADIUS, Thumbnail

LID_REACH = 12  # pixels; a lid is looked for this far from where it was
PUPIL_REACH = 4
ALIKE = 0.6  # correlation

Window = tuple[slice, slice]


class LidGauge:
    """Measures later thumbnails against the first."""

    def __init__(self, first: Thumbnail) -> None:
        top, bottom = first.upper_lid, first.lower_lid
        reach = first.pupil_radius + 0.15
        self._edges = _edges(first)
        self._upper_lid = _window(top - 0.35, top + 0.15, 0.8)
        self._lower_lid = _window(bottom - 0.15, bottom + 0.35, 0.8)
        self._pupil = _window(max(top + 0.3, -reach), max(top + 0.8, reach), reach)

    def measure(self, later: Thumbnail) -> np.ndarray | None:
        """In iris radii, how far the upper lid went down, and both lids to the right.

        None if the upper lid or the pupil cannot be found again.
        """
        edges = _edges(later)
        pupil = self._shift(self._pupil, edges, PUPIL_REACH)
        upper = self._shift(self._upper_lid, edges, LID_REACH)
        if pupil is None or upper is None:
            return None
        lower = self._shift(self._lower_lid, edges, LID_REACH)
        # A picture that turns moves its lids in opposite ways, so only what they share counts.
        sideways = [0, (upper - pupil).real, 0 if lower is None else (lower - pupil).real]
        return np.array([(upper - pupil).imag, median(sideways)])

    def _shift(self, window: Window, edges: np.ndarray, reach: int) -> complex | None:
        rows, columns = window
        top, left = max(rows.start - reach, 0), max(columns.start - reach, 0)
        around = edges[top : rows.stop + reach, left : columns.stop + reach]
        likeness = cv2.matchTemplate(around, self._edges[window], cv2.TM_CCOEFF_NORMED)
        _, best, _, _ = cv2.minMaxLoc(likeness)
        if best < ALIKE:
            return None
        # A lid is a line, which fits nearly as well anywhere along itself. So take the least move.
        ys, xs = np.nonzero(likeness >= best - 0.05)
        moves = (left + xs - columns.start) + 1j * (top + ys - rows.start)
        return complex(moves[np.abs(moves).argmin()]) / RADIUS


def _edges(thumbnail: Thumbnail) -> np.ndarray:
    light = cv2.log(thumbnail.gray + 20)
    detail = light - cv2.blur(light, (9, 9))
    return detail.clip(-0.2, 0.2)  # or a glint, which stays with the lamp, would outweigh a lid


def _window(top: float, bottom: float, half_width: float) -> Window:
    def span(start: float, end: float) -> slice:
        return slice(MIDDLE + round(start * RADIUS), MIDDLE + round(end * RADIUS) + 1)

    return span(top, bottom), span(-half_width, half_width)

"""How much the pupil has grown since an earlier frame, beyond what any picture could show.

A picture that is moved, bent or relit changes smoothly all over. So the later frame is fitted as a
smooth warp of the first, in smooth light, with the pupil's edge alone left free to move.
"""

from statistics import median

import cv2
import numpy as np

from irislatch.vision.thumbnail import ACROSS, DOWN, MIDDLE, RADIUS, Thumbnail

FITTED = (slice(MIDDLE - 27, MIDDLE + 28), slice(MIDDLE - 31, MIDDLE + 32))
X, Y = (each[FITTED] for each in np.broadcast_arrays(ACROSS, DOWN))
# Every power of x and y up to the fifth, lowest first.
SMOOTH = np.array([(X ** (n - k) * Y**k).ravel() for n in range(6) for k in range(n + 1)])
# Each of those over the iris, less what a flat picture could do by moving or tilting.
_INNER = SMOOTH[:, (X**2 + Y**2 < 0.8).ravel()]
BENDS = _INNER - _INNER @ np.linalg.pinv(_INNER[:3]) @ _INNER[:3]
BEND_DOUBT = 0.4  # the share of a bend's size by which a tighter one may seem to move the edge
UNMOVED = MIDDLE + RADIUS * np.array([X, Y])
EDGE_WIDTH = 0.16  # iris radii, to each side of the pupil's edge, that move with it
ROUNDS = 3
MOST_MISFIT = 0.2  # what the fit may leave unexplained, as a share of the detail
MOST_RELIGHTING = 0.08  # as a share of the mean gray; light that clips would shift the edge


class PupilGauge:
    """Measures later thumbnails against the first."""

    def __init__(self, first: Thumbnail) -> None:
        self._pupil_radius = first.pupil_radius
        self._shows_pupil = _shows_pupil(first)
        self._brightness = float(first.gray[FITTED].mean()) + 1e-6
        gray = first.gray / self._brightness
        self._gray = gray[FITTED].ravel()
        slopes = np.array([_slope(gray, 1, 0), _slope(gray, 0, 1)])
        self._detail = cv2.norm(slopes)

        # Each row is one way to move the pixels, in x and in y. The first widens the pupil.
        center = first.pupil_center
        outward = np.array([X - center.real, Y - center.imag]).reshape(2, -1)
        reach = np.sqrt((outward**2).sum(0)) + 1e-6
        edge = np.exp(-np.square(np.square((reach - first.pupil_radius) / EDGE_WIDTH)).clip(0, 20))
        self._moves = np.concatenate(
            [[edge * outward / reach], _each_way(np.vstack([edge, SMOOTH]))]
        )

        by_moving = np.einsum("mxp,xp->mp", self._moves, slopes)
        by_light = [*(self._gray * SMOOTH[:6]), *SMOOTH[:3], np.sqrt(self._gray), self._gray**2]
        by_blur = [_slope(gray, *order) for order in ((2, 0), (1, 1), (0, 2))]
        self._effects = np.vstack([by_moving, by_light, by_blur])
        normal = self._effects @ self._effects.T + 1e-3 * np.eye(len(self._effects))
        self._inverse = np.linalg.inv(normal).astype(np.float32)

    def measure(self, later: Thumbnail) -> np.ndarray | None:
        """The growth alone, in iris radii. None if that cannot be told."""
        if not (self._shows_pupil and _shows_pupil(later)):
            return None
        moved = np.zeros(len(self._moves), np.float32)  # pixels, for each way to move
        for _ in range(ROUNDS):
            x, y = UNMOVED + np.tensordot(moved, self._moves, 1).reshape(UNMOVED.shape)
            gray = cv2.remap(later.gray, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            difference = gray.ravel() / self._brightness - self._gray
            fit = self._inverse @ (self._effects @ difference)
            moved -= fit[: len(moved)]
        misfit = cv2.norm(difference - fit @ self._effects)
        relighting = cv2.norm(difference) / np.sqrt(difference.size)
        if not (misfit < MOST_MISFIT * self._detail and relighting < MOST_RELIGHTING):
            return None
        bend = moved[1:].reshape(2, -1)[:, 1:] @ BENDS
        doubt = BEND_DOUBT * cv2.norm(bend) / np.sqrt(BENDS.shape[1])
        growth = np.sign(moved[0]) * max(abs(moved[0]) - doubt, 0) / RADIUS
        # Light misleads the fit, and bending the locator, so only what both see counts.
        located = later.pupil_radius - self._pupil_radius
        return np.array([median([0, float(growth), located])])


def _shows_pupil(thumbnail: Thumbnail) -> bool:
    """Most of it. A pupil that a lid or a card half hides seems to change as that moves."""
    return thumbnail.iris_top < thumbnail.pupil_center.imag - 0.5 * thumbnail.pupil_radius


def _each_way(fields: np.ndarray) -> np.ndarray:
    """Each as a move in x, and then each as a move in y."""
    moves = np.zeros((2, len(fields), 2, fields.shape[1]), np.float32)
    moves[0, :, 0] = moves[1, :, 1] = fields
    return moves.reshape(-1, *moves.shape[2:])


def _slope(gray: np.ndarray, x_order: int, y_order: int) -> np.ndarray:
    return cv2.Sobel(gray, cv2.CV_32F, x_order, y_order, ksize=1, scale=0.5)[FITTED].ravel()

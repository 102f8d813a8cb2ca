"""What a frame's shape and shading say of a second eye that the locator cannot see."""

from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Ellipse
from irislatch.core.errors import Eye
from irislatch.vision.pyramid import Pyramid

WIDE = 1.85  # width over height; a one-eye camera's frame is 16:9 at most
BAND = 0.7  # of an ordinary frame's height: the most that a wide picture in it takes up
OUTER = 1 / 3  # of a picture's width; either eye of a pair lies at about a quarter
PLAIN = 3  # gray levels; a margin that changes no more than this is padding
LIDS = 0.2  # of the open eye's darkness, which a shut or blurred eye still has

# In iris radii.
NEAREST = 2.2  # two eyes in the tightest of crops
PAST_CORNERS = 5  # any nearer, what looks like lids may be this eye's corner, or glasses
FACE_NEAREST, FACE_FARTHEST = 8.5, 13.5  # about 63 mm between the pupils, over 5.9 mm
ONE_EYE_REACH = 6.5  # from an iris to the edge of a picture that is of that eye alone
CELL = 0.125  # of the sketch, which is too coarse to show noise


def is_wide(width: float, height: float) -> bool:
    return width > WIDE * height


def is_close_up(frame: Pyramid, iris: Ellipse) -> bool:
    """An ordinary frame, filled by a picture with one eye in its middle."""
    near, far = sorted([iris.x / iris.radius, (frame.width - iris.x) / iris.radius])
    is_padded = np.ptp(frame.image[0]) <= PLAIN
    is_ordinary = not (is_padded or is_wide(frame.width, frame.height))
    return is_ordinary and far - near < NEAREST and far < ONE_EYE_REACH


def side_of(x: float, other_x: float) -> Eye:
    """Facing the camera, a person's right eye is on the picture's left."""
    return "right" if x < other_x else "left"


class Layout(NamedTuple):
    """The picture around an eye, less any padding. Lengths are in iris radii, from the eye."""

    left: float  # negative
    right: float
    lids: np.ndarray  # the places across it that look like another eye, open or shut
    is_wide: bool

    @classmethod
    def around(cls, frame: Pyramid, iris: Ellipse) -> "Layout":
        step = max(CELL * iris.radius, 1)
        x, y = (_steps(length, step) for length in (frame.width, frame.height))
        grid_x, grid_y = np.meshgrid(x, y)
        sketch = frame.sample(grid_x, grid_y, step).astype(np.float32)
        across, down = (x - iris.x) / iris.radius, (y - iris.y) / iris.radius
        left, right = _unpadded(across, sketch)
        top, bottom = _unpadded(down, sketch[:, abs(across) < 1].T)
        lids = _places_like_lids(sketch, across, down)
        lids = lids[(left < lids) & (lids < right)]
        # A few smooth rows pass for padding, and must not make a 16:9 frame's picture wide.
        is_band = (bottom - top) * iris.radius < BAND * frame.height
        may_be_wide = is_band or is_wide(frame.width, frame.height)
        return cls(left, right, lids, may_be_wide and is_wide(right - left, bottom - top))

    @property
    def is_for_two(self) -> bool:
        """Is it a face, or two pictures side by side, whatever became of the other eye?"""
        is_face = np.any((abs(self.lids) > FACE_NEAREST) & (abs(self.lids) < FACE_FARTHEST))
        has_room = self._is_outer or max(-self.left, self.right) > ONE_EYE_REACH
        return bool(is_face) or (self.is_wide and has_room)

    @property
    def side(self) -> Eye:
        """Known only if the other eye shows where it belongs, and would fit nowhere else."""
        opposite = self.left + self.right  # the eye's mirror image about the picture's middle
        spacing = abs(opposite)
        is_seen = spacing > PAST_CORNERS and np.any(abs(self.lids - opposite) < spacing / 4)
        is_only_place = self._is_outer and min(-self.left, self.right) < FACE_NEAREST
        is_known = self.is_wide and is_seen and is_only_place
        return side_of(0, opposite) if is_known else "unknown"

    @property
    def _is_outer(self) -> bool:
        return min(-self.left, self.right) < OUTER * (self.right - self.left)


def _steps(length: int, step: float) -> np.ndarray:
    return np.linspace(0, length - 1, round(length / step) + 1, dtype=np.float32)


def _unpadded(places: np.ndarray, sketch: np.ndarray) -> tuple[float, float]:
    """Where the columns begin to differ from the outermost ones, on either side."""
    from_first, from_last = (
        abs(sketch - sketch[:, [end]]).max(axis=0, initial=0) > PLAIN for end in (0, -1)
    )
    return float(places[from_first.argmax()]), float(places[::-1][from_last[::-1].argmax()])


def _places_like_lids(sketch: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Level streaks that are darker than what is above and below them."""
    streaks = cv2.blur(sketch, (round(1.5 / CELL), 1))
    darkness = cv2.morphologyEx(streaks, cv2.MORPH_BLACKHAT, np.ones((round(3 / CELL) + 1, 1)))
    profile = darkness[abs(down) < 2].max(axis=0, initial=0)
    # The eye's own lids fade away from it. Another's rise again, after a dip.
    eye = int(abs(across).argmin())
    leftward, rightward = map(np.minimum.accumulate, (profile[eye::-1], profile[eye:]))
    rise = profile - np.concatenate([leftward[:0:-1], rightward])
    places: np.ndarray = across[(rise > LIDS * profile[eye]) & (abs(across) > NEAREST)]
    return places

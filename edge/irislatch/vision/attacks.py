"""Does one frame show a bare, live eye? If not, it is a picture, a patterned lens or a blend."""

from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.core.errors import Reason
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points

# The logits past which AttackNet is believed: a little above the most that live eyes gave.
SURE_OF_PICTURE = 2.0
SURE_OF_LENS = 2.0
SURE_OF_NOISE = 1.0
SURE_OF_BLEND = 5.0  # far above, as a camera that training never saw can look like one
# Paper is neither as black as a pupil nor as bright as a glint. A live eye may be as pale behind
# glasses, so these only lower the logit that it takes to be a picture.
PALENESS = 0.34, 0.4
DULLNESS = 0.1, 0.25
SURE_OF_PALE_PICTURE = -3.5, -6.0  # with bright glints, and with dull ones
SURE_OF_PATTERNED_PICTURE = 0.0  # the guard would take out a screen's pixels like any other mesh


class AttackScores(NamedTuple):
    picture: float  # the logit of a print or a screen
    lens: float  # of a patterned lens
    blend: float  # of two eyes in one picture
    noise: float  # of any other pattern that keeps to the iris
    paleness: float  # the pupil's gray over the brightest glint's
    dullness: float  # how far that glint falls short of the brightest gray around the eye
    has_pattern: bool  # as the guard found, before any cleaning

    @classmethod
    def of(
        cls, logits: np.ndarray, frame: Pyramid, boundaries: Boundaries, has_pattern: bool
    ) -> "AttackScores":
        picture, lens, blend, noise = logits.ravel().tolist()
        black = _pupil_gray(frame, boundaries.pupil)
        glint, white = (_brightest(frame, boundaries.iris, reach) for reach in (0.9, 2))
        paleness = black / max(glint, 1)
        dullness = (white - glint) / max(white - black, 1)
        return cls(picture, lens, blend, noise, paleness, dullness, has_pattern)

    @property
    def refusal(self) -> Reason | None:
        """Written so that a NaN refuses."""
        if_dark = SURE_OF_PATTERNED_PICTURE if self.has_pattern else SURE_OF_PICTURE
        if_pale = np.interp(self.dullness, DULLNESS, SURE_OF_PALE_PICTURE)
        most_picture = np.interp(self.paleness, PALENESS, (if_dark, if_pale))
        if not (self.picture <= most_picture and self.blend <= SURE_OF_BLEND):
            return "not_live"
        is_bare = self.lens <= SURE_OF_LENS and self.noise <= SURE_OF_NOISE
        return None if is_bare else "patterned_lens"


def _pupil_gray(frame: Pyramid, pupil: Ellipse) -> float:
    inside = Boundaries(pupil._replace(radius=0), pupil._replace(radius=0.8 * pupil.radius))
    grays = np.sort(frame.sample(*strip_points(inside, (6, 24)), spacing=1), axis=None)
    return float(grays[len(grays) // 4])  # glints may cover most of it


def _brightest(frame: Pyramid, iris: Ellipse, radii: float) -> float:
    return cv2.minMaxLoc(frame.image[iris.window(radii, radii)])[1]

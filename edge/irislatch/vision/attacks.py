"""Does one frame show a bare, live eye? If not, it is a picture, a patterned lens or a blend."""

from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import Reason
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points

# The logits past which AttackNet is believed.
SURE_OF_LENS = 3.0
SURE_OF_BLEND = 3.0
# Paper is neither as black as a pupil nor as bright as a glint. But a live eye may be as pale
# behind glasses, so paleness only lowers the logit that it takes.
PALENESS = 0.25, 0.38
SURE_OF_PICTURE = 3.0, -2.0


class AttackScores(NamedTuple):
    picture: float  # the logit of a print or a screen
    lens: float  # of a patterned lens, or of any pattern that keeps to the iris
    blend: float  # of two eyes in one picture
    paleness: float  # the pupil's gray over the brightest gray near it

    @classmethod
    def of(cls, logits: np.ndarray, frame: Pyramid, boundaries: Boundaries) -> "AttackScores":
        picture, lens, blend = logits.ravel().tolist()
        return cls(picture, lens, blend, _paleness(frame, boundaries))

    @property
    def refusal(self) -> Reason | None:
        """Written so that a NaN refuses."""
        most_picture = np.interp(self.paleness, PALENESS, SURE_OF_PICTURE)
        if not (self.picture <= most_picture and self.blend <= SURE_OF_BLEND):
            return "not_live"
        return None if self.lens <= SURE_OF_LENS else "patterned_lens"


def _paleness(frame: Pyramid, boundaries: Boundaries) -> float:
    pupil, iris = boundaries
    inside = Boundaries(pupil._replace(radius=0), pupil._replace(radius=0.8 * pupil.radius))
    grays = np.sort(frame.sample(*strip_points(inside, (6, 24)), spacing=1), axis=None)
    black = grays[len(grays) // 4]  # glints may cover most of it
    _, brightest, _, _ = cv2.minMaxLoc(frame.image[iris.window(1.2, 1.2)])
    return float(black) / max(brightest, 1)

"""Is there enough iris here to decide anything, and how good is it?"""

from typing import NamedTuple

import numpy as np

from irislatch.core.boundaries import Boundaries, Outline
from irislatch.core.errors import Reason
from irislatch.core.template import Template
from irislatch.vision.focus import PupilEdge, texture
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import OFF_FRAME

MIN_RADIUS = 30
MIN_IN_FRAME = 0.6
MIN_VISIBLE = 0.25
MAX_BLUR = 0.045
MIN_TEXTURE = 0.0035
MIN_VALID_BITS = 0.15
# Degrees from the camera, as the iris's shape tells them. A camera that is mounted at an angle
# sees every eye stretched alike, so a capture is compared even where an owner may fail.
MAX_GAZE = 50
SURE_GAZE: dict[Outline, float] = {"circles": 25, "ellipses": 35}
# Strangers look alike only if both captures are poor, so a good enrollment protects what follows.
MAX_ENROLLMENT_BLUR = 0.038
MIN_ENROLLMENT_VISIBLE = 0.35
MIN_ENROLLMENT_VALID_BITS = 0.22
MAX_ENROLLMENT_INTERFERENCE = 0.8
MAX_ENROLLMENT_TURN = 40  # degrees; a turned eye would not be found when it enrolls again


class Quality(NamedTuple):
    radius: float  # of the iris, in pixels
    in_frame: float  # share of the strip
    visible: float  # share of the strip that is iris
    blur: float  # in iris radii
    texture: float  # contrast of the iris's pattern, over that of the pupil's edge
    valid_bits: float  # share of the code that is neither hidden nor fragile
    interference: float  # 1 is the most that is safe
    trusted: float  # share of the valid bits that interference leaves in the template
    gaze: float  # degrees away from the camera
    turn: float  # degrees clockwise

    def flaw(self, *, to_enroll: bool = False) -> Reason | None:
        if self.radius < MIN_RADIUS:
            return "iris_too_small"
        if self.in_frame < MIN_IN_FRAME:
            return "iris_cut_off"
        # A pattern may pass for a lid or for no texture, and heavy blur for a pattern.
        has_pattern = self.interference > (MAX_ENROLLMENT_INTERFERENCE if to_enroll else 1)
        if has_pattern and self.blur <= MAX_BLUR:
            return "interference"
        if self.visible < (MIN_ENROLLMENT_VISIBLE if to_enroll else MIN_VISIBLE):
            return "eye_covered"
        if self.blur > (MAX_ENROLLMENT_BLUR if to_enroll else MAX_BLUR):
            return "blurred"
        if to_enroll and abs(self.turn) > MAX_ENROLLMENT_TURN:
            return "turned"
        if self.gaze > MAX_GAZE:
            return "looking_away"
        fewest_bits = MIN_ENROLLMENT_VALID_BITS if to_enroll else MIN_VALID_BITS
        if self.texture < MIN_TEXTURE or self.valid_bits < fewest_bits:
            return "no_texture"
        return None

    @property
    def score(self) -> float:
        """From 0 to 100. FeatNet's own trust in its bits predicts errors best, and blur next."""
        bits = np.interp(self.valid_bits * self.trusted, (MIN_VALID_BITS, 0.75), (0, 100))
        focus = np.interp(self.blur, (0.02, MAX_BLUR), (1, 0.6))
        return 0 if self.flaw() else float(bits * focus)


def assess(
    frame: Pyramid,
    boundaries: Boundaries,
    strip: np.ndarray,
    visible: np.ndarray,
    template: Template,
    *,
    interference: float,
    trusted: float,
    gaze: float,
    turn: float,
) -> Quality:
    edge = PupilEdge.of(frame, boundaries, visible)
    return Quality(
        radius=boundaries.iris.radius,
        in_frame=_share(strip != OFF_FRAME),
        visible=_share(visible > 0.5),
        blur=edge.blur(),
        texture=texture(strip, boundaries, visible) / edge.contrast(),
        valid_bits=template.valid_share / trusted,
        interference=interference,
        trusted=trusted,
        gaze=gaze,
        turn=turn,
    )


def _share(flags: np.ndarray) -> float:
    return int(np.count_nonzero(flags)) / flags.size

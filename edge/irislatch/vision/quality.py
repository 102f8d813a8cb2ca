"""Is there enough iris here to decide anything, and how good is it?"""

from typing import NamedTuple

import numpy as np

from irislatch.core.boundaries import Boundaries, Outline
from irislatch.core.errors import Reason
from irislatch.core.template import Template
from irislatch.vision.focus import PupilEdge, texture
from irislatch.vision.locate import Sighting
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import OFF_FRAME

MIN_RADIUS = 30
MIN_IN_FRAME = 0.6
MIN_TEXTURE = 0.0035
# Degrees from the camera, as the iris's shape tells them. A camera that is mounted at an angle
# sees every eye stretched alike, so a capture is compared even where an owner may fail.
MAX_GAZE = 50
SURE_GAZE: dict[Outline, float] = {"circles": 25, "ellipses": 35}
ALL_CLEAR = np.ones((4, 64), np.float32)  # a mask, where MaskNet has not run


class Limits(NamedTuple):
    """The least or the most of each of Quality's measures."""

    radius: float
    visible: float
    blur: float
    valid_bits: float
    interference: float
    turn: float


TO_VERIFY = Limits(MIN_RADIUS, visible=0.25, blur=0.045, valid_bits=0.15, interference=1, turn=180)
# Strangers look alike only if both captures are poor, so a good enrollment protects what follows.
# A turned eye would not be found when it enrolls again.
TO_ENROLL = Limits(MIN_RADIUS, visible=0.35, blur=0.038, valid_bits=0.22, interference=0.8, turn=40)
# A camera can wait for a better frame than the least that a file must have.
TO_ENCODE_A_FRAME = TO_ENROLL._replace(radius=45)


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
        return self.flaw_by(TO_ENROLL if to_enroll else TO_VERIFY)

    def flaw_by(self, limits: Limits) -> Reason | None:
        if self.radius < limits.radius:
            return "iris_too_small"
        if self.in_frame < MIN_IN_FRAME:
            return "iris_cut_off"
        # A pattern may pass for a lid or for no texture, and heavy blur for a pattern.
        if self.interference > limits.interference and self.blur <= TO_VERIFY.blur:
            return "interference"
        if self.visible < limits.visible:
            return "eye_covered"
        if self.blur > limits.blur:
            return "blurred"
        if abs(self.turn) > limits.turn:
            return "turned"
        if self.gaze > MAX_GAZE:
            return "looking_away"
        if self.texture < MIN_TEXTURE or self.valid_bits < limits.valid_bits:
            return "no_texture"
        return None

    @property
    def score(self) -> float:
        """From 0 to 100. FeatNet's own trust in its bits predicts errors best, and blur next."""
        bits = np.interp(self.valid_bits * self.trusted, (TO_VERIFY.valid_bits, 0.75), (0, 100))
        focus = np.interp(self.blur, (0.02, TO_VERIFY.blur), (1, 0.6))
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


def estimate(frame: Pyramid, sighting: Sighting) -> Quality:
    """From the locator's maps alone. What only the other networks can tell is taken to be good."""
    iris = sighting.boundaries.iris
    pupil_area, disc_area, visible_area = sighting.maps.sum((1, 2)).tolist()
    sideways = min(iris.x, frame.width - iris.x) / iris.radius
    upright = min(iris.y, frame.height - iris.y) / iris.radius
    is_well_inside = sideways >= 0.7 and upright >= 0.5  # lids hide the top anyway
    return Quality(
        radius=iris.radius,
        in_frame=1 if is_well_inside else 0,
        visible=visible_area / max(disc_area - pupil_area, 1),
        blur=PupilEdge.of(frame, sighting.boundaries, ALL_CLEAR).blur(),
        texture=1,
        valid_bits=1,
        interference=0,
        trusted=1,
        gaze=sighting.boundaries.gaze,
        turn=0,
    )


def _share(flags: np.ndarray) -> float:
    return int(np.count_nonzero(flags)) / flags.size

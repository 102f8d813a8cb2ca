"""Is there enough iris here to decide anything?"""

from typing import NamedTuple

import numpy as np

from irislatch.errors import CaptureRejected
from irislatch.template import Template
from irislatch.vision.circles import Boundaries
from irislatch.vision.focus import edge_blur, texture
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import OFF_FRAME

MIN_RADIUS = 30
MIN_IN_FRAME = 0.6
MIN_VISIBLE = 0.25
MAX_BLUR = 0.045
# Strangers look alike only if both are blurred, so a sharp enrollment protects what follows.
MAX_ENROLLMENT_BLUR = 0.038
MIN_TEXTURE = 0.0028
MIN_VALID_BITS = 0.12


class Quality(NamedTuple):
    radius: float  # of the iris, in pixels
    in_frame: float  # share of the strip
    visible: float  # share of the strip that is iris
    blur: float  # in iris radii
    texture: float  # contrast of the iris's pattern
    valid_bits: float  # share of the code that is neither hidden nor fragile


def assess(
    frame: Pyramid,
    boundaries: Boundaries,
    strip: np.ndarray,
    visible: np.ndarray,
    template: Template,
) -> Quality:
    return Quality(
        radius=boundaries.iris.radius,
        in_frame=float(np.mean(strip != OFF_FRAME)),
        visible=float(np.mean(visible > 0.5)),
        blur=edge_blur(frame, boundaries, visible),
        texture=texture(strip, visible),
        valid_bits=float(template.mask.mean()),
    )


def require_usable(quality: Quality, *, to_enroll: bool = False) -> None:
    if quality.radius < MIN_RADIUS:
        raise CaptureRejected("iris_too_small")
    if quality.in_frame < MIN_IN_FRAME:
        raise CaptureRejected("iris_cut_off")
    if quality.visible < MIN_VISIBLE:
        raise CaptureRejected("eye_covered")
    if quality.blur > (MAX_ENROLLMENT_BLUR if to_enroll else MAX_BLUR):
        raise CaptureRejected("blurred")
    if quality.texture < MIN_TEXTURE or quality.valid_bits < MIN_VALID_BITS:
        raise CaptureRejected("no_texture")

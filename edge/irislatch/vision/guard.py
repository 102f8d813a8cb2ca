"""Is all that the iris shows its own, and is the eye upright?

Two strangers match if both of their pictures share a pattern: bands from a flickering lamp, a
reflection, dirt. A small network says how much of the detail at each place is such a pattern.
"""

import cmath
import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.vision.interference import Interference
from irislatch.vision.maps import shrink
from irislatch.vision.surround import IRIS_ROWS, Surround
from irislatch.vision.unwrap import OFF_FRAME

# Foreign shares of the detail at one place.
OVERLAID = 0.3  # past this it is masked, as a lash is
COVERED = 0.6

LEAST_AREA = 0.15  # of the strip; a sliver of iris is too little to judge by
SURE_OF_UP = 0.4  # of 1, for an eye that could lie no other way

Guard = Callable[[np.ndarray, np.ndarray], np.ndarray]


class GuardMaps(NamedTuple):
    """Over the strip, coarsely."""

    foreign: np.ndarray  # the share of the detail that is not the eye's own
    upward: np.ndarray  # the cosine of the angle to the top of the eye
    imitation: np.ndarray  # its mean is the logit that the iris is not one real eye's
    in_frame: np.ndarray  # where the frame ends, it looks like a cover

    @classmethod
    def of(cls, surround: Surround, guard: Guard) -> "GuardMaps":
        foreign, upward, imitation = guard(surround.detail, surround.shading)
        in_frame = shrink(surround.gray[IRIS_ROWS], foreign.shape) != OFF_FRAME
        return cls(foreign, upward, imitation, in_frame)

    def own_iris(self, visible: np.ndarray) -> np.ndarray:
        """MaskNet's mask, less what is overlaid."""
        if self.foreign.max() <= OVERLAID:
            return visible
        return visible * (cv2.resize(self.foreign, visible.shape[::-1]) <= OVERLAID)

    def interference(self, visible: np.ndarray) -> Interference:
        seen = shrink(visible, self.foreign.shape)
        kept = seen * (self.foreign <= OVERLAID)
        least = LEAST_AREA * seen.size
        seen_area = float(seen.sum())
        kept_area = float(kept.sum())
        return Interference(
            covered=np.count_nonzero((self.foreign > COVERED) & self.in_frame) / seen.size,
            overlaid=(seen_area - kept_area) / max(seen_area, least),
            foreign=float(np.vdot(kept, self.foreign)) / max(kept_area, least),
            imitation=float(self.imitation.mean()),
        )

    def turn(self) -> float:
        """Degrees by which the eye is turned clockwise, from -180 to 180; 0 if that is unclear."""
        around = self.upward.mean(0)
        angles = (np.arange(len(around)) + 0.5) * (2 * np.pi / len(around))
        up = 2 * complex(around @ np.exp(1j * angles)) / len(around)
        is_clear = abs(up) > SURE_OF_UP or up.real < 0  # upright eyes all but never point down
        return math.degrees(cmath.phase(up)) if is_clear else 0.0

"""What the encoder makes of one eye."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from irislatch.core.boundaries import Boundaries
from irislatch.core.errors import CaptureRejected, Eye, Reason
from irislatch.core.template import Template
from irislatch.vision.attacks import AttackScores
from irislatch.vision.interference import Interference
from irislatch.vision.quality import Quality
from irislatch.vision.sides import may_be
from irislatch.vision.surround import Surround

ALSO_OF_ATTACKS = "interference", "no_texture"  # flaws that a print's dots or a lens's may bring


class Stages(NamedTuple):
    """What each step made of one eye."""

    image: np.ndarray
    boundaries: Boundaries
    strip: np.ndarray
    visible: np.ndarray  # the chance that a point of the strip is clear iris
    between_lids: np.ndarray  # the same, with lashes and glints left in
    features: np.ndarray
    template: Template
    quality: Quality
    interference: Interference  # what is left of it
    surround: Surround  # before any cleaning
    doubt: Reason | None = None  # why even its owner may not match


class Capture(NamedTuple):
    """One eye of an image, or why none was found."""

    eye: Eye
    result: Stages | Reason
    is_side_unclear: bool = False  # it is one of several, so the image's label may be another's
    attack_scores: AttackScores | None = None  # None if liveness is off

    def flaw(self, *, to_enroll: bool = False) -> Reason | None:
        if not isinstance(self.result, Stages):
            return self.result
        return self.attack or self.result.quality.flaw(to_enroll=to_enroll)

    @property
    def attack(self) -> Reason | None:
        """None also for a capture that is too poor to tell, and is refused for that."""
        if self.attack_scores and self.stages.quality.flaw() in (None, *ALSO_OF_ATTACKS):
            return self.attack_scores.refusal
        return None

    @property
    def stages(self) -> Stages:
        if not isinstance(self.result, Stages):
            raise CaptureRejected(self.result)
        return self.result

    @property
    def score(self) -> float:
        if not isinstance(self.result, Stages):
            return -1
        return 0 if self.attack else self.result.quality.score


def best_of(captures: Iterable[Capture], label: Eye = "unknown") -> Capture:
    """Given a label, the best that can be of that eye, or else `no_eye`."""
    if label == "unknown":
        return max(captures, key=lambda each: each.score)
    fit = [each for each in captures if may_be(each.eye, label) and not each.is_side_unclear]
    missing = Capture(label, "no_eye")
    return max(fit, key=lambda each: (each.eye == label, each.score), default=missing)

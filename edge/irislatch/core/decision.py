"""What the verifier answers, and the rules that every interface shares."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from irislatch.core.errors import ADVICE, Eye, Reason

DEFAULT_FMR = 1e-6  # a stranger's chance of passing one verification
IDENTIFICATION_FPIR = 1e-4  # a stranger's chance of being identified as anyone, per attempt

Outcome = Literal["match", "no_match", "retry"]


@dataclass(frozen=True)
class Decision:
    """Truthy only for a match."""

    outcome: Outcome
    subject: str | None = None  # who was claimed, or who was identified
    distance: float | None = None
    threshold: float | None = None
    reason: Reason | None = None
    advice: str | None = None
    missing_eye: Eye | None = None  # of two, the one that could not be used

    @classmethod
    def of(cls, distance: float, threshold: float, subject: str | None = None) -> "Decision":
        return cls("match" if distance <= threshold else "no_match", subject, distance, threshold)

    @classmethod
    def retry(cls, reason: Reason, subject: str | None = None) -> "Decision":
        return cls("retry", subject, reason=reason, advice=ADVICE[reason])

    @property
    def margin(self) -> float:
        """How far past the threshold it is. Only this compares between codes."""
        if self.distance is None or self.threshold is None:
            return math.inf
        return self.distance - self.threshold

    def __bool__(self) -> bool:
        return self.outcome == "match"


@dataclass(frozen=True)
class Refusal:
    eye: Eye
    image: str | None
    reason: Reason
    advice: str


@dataclass(frozen=True)
class Enrollment:
    subject: str
    eye: Eye | Literal["both"]
    added: int  # templates stored by this call: 0 for a repeat
    templates: int  # all that the subject now has
    refused: tuple[Refusal, ...] = ()  # an eye that failed while the other was stored

    @property
    def outcome(self) -> Literal["enrolled", "partial"]:
        return "partial" if self.refused else "enrolled"


def verification_fmr(fmr: float, templates: int) -> float:
    """Per comparison with one subject's templates, which share the rate."""
    return fmr / max(templates, 1)


def search_fmr(fmr: float, templates: int, own_templates: int = 1) -> float:
    """Per comparison in a search: tighter as the gallery grows, never looser than verification."""
    return min(verification_fmr(fmr, own_templates), IDENTIFICATION_FPIR / max(templates, 1))


def identified(candidates: Iterable[tuple[Hashable, float]], threshold: float) -> list[Hashable]:
    """Who passes. Only one alone is a match."""
    return [key for key, distance in candidates if Decision.of(distance, threshold)]

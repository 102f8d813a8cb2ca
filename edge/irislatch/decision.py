"""What the verifier answers."""

from dataclasses import dataclass
from typing import Literal

from irislatch.errors import ADVICE, Reason

DEFAULT_FMR = 1e-6  # a stranger's chance of passing one verification
IDENTIFICATION_FPIR = 1e-4  # a stranger's chance of being identified as anyone, per attempt


@dataclass(frozen=True)
class Decision:
    """Truthy only for a match."""

    outcome: Literal["match", "no_match", "retry"]
    subject: str | None = None  # who was claimed, or who was identified
    distance: float | None = None
    threshold: float | None = None
    reason: Reason | None = None
    advice: str | None = None

    @classmethod
    def retry(cls, reason: Reason, subject: str | None = None) -> "Decision":
        return cls("retry", subject, reason=reason, advice=ADVICE[reason])

    def __bool__(self) -> bool:
        return self.outcome == "match"


@dataclass(frozen=True)
class Enrollment:
    subject: str
    eye: str
    added: int  # templates stored by this call: 0 for a repeat
    templates: int  # all that the subject now has

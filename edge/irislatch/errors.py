"""Everything that irislatch raises on purpose."""

from typing import Literal

Reason = Literal[
    "no_eye",
    "iris_too_small",
    "iris_cut_off",
    "eye_covered",
    "blurred",
    "no_texture",
    "too_little_overlap",
    "captures_disagree",
    "ambiguous",
]

ADVICE: dict[Reason, str] = {
    "no_eye": "Open your eye and look straight into the camera.",
    "iris_too_small": "Move closer to the camera.",
    "iris_cut_off": "Move so that your eye is in the middle of the picture.",
    "eye_covered": "Open your eye wider.",
    "blurred": "Hold still, at the distance where the picture is sharp.",
    "no_texture": "Take off any glasses or lenses, and face the camera's light.",
    "too_little_overlap": "Open your eye wider and look straight into the camera.",
    "captures_disagree": "Take the pictures again, all of the same eye.",
    "ambiguous": "Try again, or give your ID.",
}


class IrisError(Exception):
    """The base of all our errors. Its message is one line that names the cause."""


class CaptureRejected(IrisError):
    """The image was read but holds no usable iris. Another capture may work."""

    def __init__(self, reason: Reason, source: str | None = None) -> None:
        super().__init__(reason, source)
        self.reason = reason
        self.advice = ADVICE[reason]
        self.source = source

    def __str__(self) -> str:
        where = f"{self.source}: " if self.source else ""
        return f"{where}{self.reason.replace('_', ' ')}. {self.advice}"


class UnknownSubject(IrisError):
    """Nobody is enrolled under this ID."""


class EnrollmentConflict(IrisError):
    """The enrollment contradicts one that the store already holds."""

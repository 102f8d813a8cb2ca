"""Everything that irislatch raises on purpose."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from pydantic import ValidationError

Eye = Literal["left", "right", "unknown"]  # from the subject's side
Reason = Literal[
    "no_eye",
    "iris_too_small",
    "iris_cut_off",
    "eye_covered",
    "blurred",
    "no_texture",
    "interference",
    "not_live",
    "patterned_lens",
    "looking_away",
    "turned",
    "side_unclear",
    "too_little_overlap",
    "captures_disagree",
    "ambiguous",
    "expired",
    "clock_wrong",
]
ATTACK_REASONS: tuple[Reason, ...] = "not_live", "patterned_lens"

ADVICE: dict[Reason, str] = {
    "no_eye": "Open your eye and look straight into the camera.",
    "iris_too_small": "Move closer to the camera.",
    "iris_cut_off": "Move so that your eye is in the middle of the picture.",
    "eye_covered": "Open your eye wider.",
    "blurred": "Hold still, at the distance where the picture is sharp.",
    "no_texture": "Take off any glasses or lenses, and face the camera's light.",
    "interference": (
        "Take off any glasses. If this goes on, ask the installer to clean the lens, and to check"
        " for flickering lamps and reflections."
    ),
    "not_live": "Take off any glasses, look into the camera yourself, and blink.",
    "patterned_lens": "Take off any colored or patterned contact lenses.",
    "looking_away": "Look straight into the camera.",
    "turned": "The eye is on its side or upside down. Turn the picture or the camera upright.",
    "side_unclear": (
        "Left and right cannot be told. Show one person with both eyes open, or one eye up close."
    ),
    "too_little_overlap": "Open your eye wider and look straight into the camera.",
    "captures_disagree": "Take the pictures again, all of the same eye.",
    "ambiguous": "Try again, or give your ID.",
    "expired": "Your enrollment has expired. Please ask for help.",
    "clock_wrong": "This device's clock is wrong. Please ask for help.",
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


class UnreadableImage(IrisError):
    """The file or array is no image, or is past a limit."""


class UnknownSubject(IrisError):
    """Nobody is enrolled under this ID."""


class EnrollmentConflict(IrisError):
    """The enrollment contradicts one that the store already holds."""


class DuplicateEye(EnrollmentConflict):
    def __init__(self, owner: str) -> None:
        super().__init__(owner)
        self.owner = owner

    def __str__(self) -> str:
        return f"This eye is already enrolled as {self.owner!r}"


class LockedOut(IrisError):
    """Too many attempts in a row have failed for this ID."""

    def __init__(self, seconds: int) -> None:
        super().__init__(seconds)
        self.seconds = seconds

    def __str__(self) -> str:
        return f"Too many failed attempts. Try again in {self.seconds} seconds."


class BackendError(IrisError):
    """The GPU backend cannot run here, or has failed."""


class CameraError(IrisError):
    """The camera cannot be opened, or has stopped."""


class CameraBusy(CameraError):
    """Another attempt is using the camera."""


class StoreError(IrisError):
    """The store cannot be read or written."""


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        raise IrisError(f"This needs {' and '.join(missing)}: install irislatch's `{extra}` extra")


def describe_invalid(error: "ValidationError") -> str:
    """The first fault, by the name of its field."""
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    fault = (
        "there is no such setting or option" if first["type"] == "extra_forbidden" else first["msg"]
    )
    return f"{field}: {fault}".removeprefix(": ").replace("Value error, ", "")

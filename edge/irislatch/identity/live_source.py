"""What the verifier needs of a camera, in place of an image."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from irislatch.core.decision import Decision
from irislatch.core.errors import Eye
from irislatch.encoding.encoder import Encoder
from irislatch.identity.eyes_to_enroll import EyesToEnroll
from irislatch.identity.probe import Probes

TryOut = Callable[[Probes], Decision]  # what these would bring; nothing is recorded


class LiveSource(ABC):
    """It has many frames, and chooses among them."""

    @abstractmethod
    def probes(self, encoder: Encoder, try_out: TryOut) -> Probes | None:
        """The frame to decide on, or None if nobody came."""

    @abstractmethod
    def eyes_to_enroll(self, encoder: Encoder, eye: Eye) -> EyesToEnroll:
        """The best few frames of each eye. With two in view, `eye` picks one."""

"""Whose turn it is at the camera.

The screen runs automatic attempts all day. One that somebody requests goes first:

    FREE --automatic--> AUTOMATIC --request--> HANDING_OVER
      |                     |                       |
      |                ends: FREE                   | the automatic one ends
      +--------request--------> REQUESTED <---------+
                                    |
                               ends: FREE
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from irislatch.core.errors import CameraBusy


class State(Enum):
    FREE = auto()
    AUTOMATIC = auto()
    HANDING_OVER = auto()
    REQUESTED = auto()


class Turns:
    def __init__(self) -> None:
        self.state = State.FREE
        self._changed = threading.Condition()

    @contextmanager
    def automatic(self) -> Iterator[None]:
        """Its holder must leave soon after the state becomes HANDING_OVER."""
        with self._changed:
            if self.state is not State.FREE:
                raise CameraBusy("The camera is in use")
            self.state = State.AUTOMATIC
        try:
            yield
        finally:
            with self._changed:
                self.state = State.REQUESTED if self.state is State.HANDING_OVER else State.FREE
                self._changed.notify_all()

    @contextmanager
    def requested(self) -> Iterator[None]:
        with self._changed:
            if self.state is State.FREE:
                self.state = State.REQUESTED
            elif self.state is State.AUTOMATIC:
                self.state = State.HANDING_OVER
                self._changed.wait_for(lambda: self.state is State.REQUESTED)
            else:
                raise CameraBusy("The camera is in use")
        try:
            yield
        finally:
            with self._changed:
                self.state = State.FREE

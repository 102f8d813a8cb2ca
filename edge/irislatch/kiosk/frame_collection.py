"""Collects, from one visitor's frames, those that an enrollment stores."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from irislatch.core.errors import Eye, Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.probe import Probe
from irislatch.kiosk.frames import KEPT_FRAMES, SPACING, frames_to_enroll, is_attack
from irislatch.kiosk.signs_of_life import SignsOfLife
from irislatch.kiosk.tracker import TrackedFrame
from irislatch.vision.sides import may_be

SEEN_FRAMES = 5  # good ones of each eye


class EyeProgress(NamedTuple):
    done: float  # from 0 to 1
    quality: int


@dataclass
class _EyeFrames:
    good: list[Probe] = field(default_factory=list)
    attacks: list[Probe] = field(default_factory=list)
    last_poor: Probe | None = None
    is_alive: bool = False

    @property
    def is_attack(self) -> bool:
        return is_attack(len(self.attacks), len(self.good))

    @property
    def is_full(self) -> bool:
        return self.is_attack or len(self.good) == SEEN_FRAMES


class FrameCollection:
    def __init__(self, encoder: Encoder, eye: Eye, progress: dict[Eye, EyeProgress]) -> None:
        """Of two eyes in view, `eye` picks one. It keeps `progress` up to date."""
        self._encoder = encoder
        self._eye = eye
        self._progress = progress
        self._signs = SignsOfLife(encoder)
        self._sides: dict[Eye, _EyeFrames] = {}
        self._next_look = -math.inf

    def take(self, tracked: TrackedFrame) -> None:
        self._signs.watch(tracked)
        is_full = self._sides and all(each.is_full for each in self._sides.values())
        if not is_full and tracked.frame.taken >= self._next_look:
            self._next_look = tracked.frame.taken + SPACING
            for probe in tracked.probes(self._encoder):
                if may_be(probe.capture.eye, self._eye):
                    self._keep(probe.capture.eye if self._eye == "unknown" else self._eye, probe)
        for frames in self._sides.values():
            # Most, as the eye that is stored is the one that most frames show.
            living = sum(map(self._signs.came_from, frames.good))
            frames.is_alive = living > SEEN_FRAMES / 2

    def is_done(self) -> bool:
        sides = self._sides.values()
        return bool(sides) and all(each.is_full for each in sides) and not self.needs_sign_of_life()

    def needs_sign_of_life(self) -> bool:
        waiting = (each for each in self._sides.values() if len(each.good) >= KEPT_FRAMES)
        return not all(each.is_alive or each.is_attack for each in waiting)

    def probes(self, flaw: Reason) -> dict[Eye, list[Probe]]:
        """The frames to store of each eye, or a probe that says why there are none."""
        return {side: self._to_store(frames, flaw) for side, frames in self._sides.items()}

    def _keep(self, side: Eye, probe: Probe) -> None:
        frames = self._sides.setdefault(side, _EyeFrames())
        if frames.is_full:
            return
        if probe.capture.attack:
            frames.attacks.append(probe)
        if probe.capture.flaw(to_enroll=True):
            frames.last_poor = probe
        else:
            frames.good.append(probe)
            done = len(frames.good) / SEEN_FRAMES
            self._progress[side] = EyeProgress(done, round(probe.capture.score))
        if len(self._sides) > 1:  # a frame in which one of two eyes was alone has no side
            self._sides.pop("unknown", None)
            self._progress.pop("unknown", None)

    def _to_store(self, frames: _EyeFrames, flaw: Reason) -> list[Probe]:
        if frames.is_attack:
            return frames.attacks[-1:]
        if len(frames.good) < KEPT_FRAMES:
            return [frames.last_poor or Probe.failed(flaw)]
        chosen = frames_to_enroll(self._encoder, frames.good)
        if chosen[0].capture.flaw() or frames.is_alive:
            return chosen
        return [Probe.failed("not_live")]

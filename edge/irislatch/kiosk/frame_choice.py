"""Chooses, among one visitor's frames, the one that a decision rests on."""

import math

from irislatch.core.errors import Reason
from irislatch.encoding.encoder import Encoder
from irislatch.identity.live_source import TryOut
from irislatch.identity.probe import Probe, Probes
from irislatch.kiosk.frames import CHANCES, SPACING, SURE_FRAMES, is_attack, with_earlier
from irislatch.kiosk.signs_of_life import SignsOfLife
from irislatch.kiosk.tracker import TrackedFrame

SURE_MARGIN = 0.06  # a frame this far past the threshold is a stranger's


class FrameChoice:
    """The first frame that matches, or else the best one.

    Either needs a sign of life, so that someone with a picture never learns whether it matches.
    """

    def __init__(self, encoder: Encoder, try_out: TryOut) -> None:
        self._encoder = encoder
        self._try_out = try_out
        self._signs = SignsOfLife(encoder)
        self._best: list[Probe] = []
        self._compared: list[Probe] = []
        self._attacks: list[Probe] = []
        self._far_frames = 0
        self._next_look = -math.inf
        self._is_match = False
        self._is_settled = False  # as a match or not; it may still need a sign

    @property
    def has_answer(self) -> bool:
        return bool(self._compared) or self._is_attack

    @property
    def has_finding(self) -> bool:
        """An answer that does not rest on a sign of life having failed to come."""
        return self._is_attack or bool(self._compared and self._living_eyes())

    def take(self, tracked: TrackedFrame) -> None:
        # If the gaze has moved on, a sign may no longer be of the chosen frame, but of this one.
        is_other_sign = self._signs.watch(tracked) and not self._living_eyes()
        if (is_other_sign or not self._is_settled) and tracked.frame.taken >= self._next_look:
            self._compare(tracked)

    def is_done(self) -> bool:
        if not self._is_settled:
            return self._is_attack
        living = self._living_eyes()
        if len(living) == len(Probes(self._best).usable):
            return True
        # Of two eyes, the one that matched may be a picture.
        return bool(self._is_match and living and self._try_out(Probes(living, CHANCES)))

    def needs_sign_of_life(self) -> bool:
        return len(self._living_eyes()) < len(Probes(self._best).usable)

    def probes(self, flaw: Reason) -> Probes:
        """`flaw` is the reason if no frame was encoded."""
        if self._is_attack or (self._attacks and not self._compared):
            return Probes(self._attacks[-1:])
        if not self._compared:
            return Probes(self._best or [Probe.failed(flaw)])
        unusable = [probe for probe in self._best if probe.capture.flaw()]
        living = self._living_eyes()
        return Probes(living + unusable if living else [Probe.failed("not_live")], CHANCES)

    @property
    def _is_attack(self) -> bool:
        return is_attack(len(self._attacks), len(self._compared))

    def _living_eyes(self) -> list[Probe]:
        return [probe for probe in Probes(self._best).usable if self._signs.came_from(probe)]

    def _compare(self, tracked: TrackedFrame) -> None:
        eyes = Probes(tracked.probes(self._encoder))
        if len(self._compared) + len(eyes.usable) > CHANCES:
            self._is_settled = True
            return
        averaged = [with_earlier(probe, self._compared) for probe in eyes.eyes]
        if not self._is_settled and _best_score(averaged) > _best_score(self._best):
            self._best = averaged
        if not eyes.usable:
            if attacks := [probe for probe in eyes.eyes if probe.capture.attack]:
                self._attacks.append(attacks[0])
                self._next_look = tracked.frame.taken + SPACING
            return

        self._compared += eyes.usable
        decision = self._try_out(Probes(averaged, CHANCES))
        if decision.outcome == "match":
            self._best = averaged
            self._is_match = self._is_settled = True
            self._next_look = tracked.frame.taken + SPACING
        elif decision.outcome == "no_match" and decision.margin > SURE_MARGIN:
            self._far_frames += 1
            self._is_settled |= self._far_frames == SURE_FRAMES
        else:
            self._next_look = tracked.frame.taken + SPACING


def _best_score(probes: list[Probe]) -> float:
    return max((probe.capture.score for probe in probes), default=-math.inf)

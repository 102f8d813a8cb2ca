"""One person's stay in front of the camera, as one decision or one enrollment."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from irislatch.core.decision import Decision
from irislatch.core.errors import CaptureRejected, Eye
from irislatch.encoding.encoder import Encoder
from irislatch.identity.desk import Desk
from irislatch.identity.eyes_to_enroll import Captures, vetted
from irislatch.identity.probe import Probe
from irislatch.kiosk.frames import CHANCES, KEPT_FRAMES, frames_to_enroll, with_earlier
from irislatch.kiosk.tracker import Glimpse

SURE_FRAMES, SURE_MARGIN = 3, 0.06  # so many frames this far past the threshold are a stranger's
SPACING = 0.15  # seconds; frames any nearer tell nothing new
ATTEMPT_SECONDS, ENROLLMENT_SECONDS = 6, 15
SEEN_FRAMES = 5  # of each eye, for an enrollment

OnProgress = Callable[[Mapping[Eye, list[Probe]]], None]


class Verdict(NamedTuple):
    decision: Decision
    seen_at: float | None = None  # of the last frame that was compared, if any was


def decide_live(desk: Desk, glimpses: Iterable[Glimpse], subject: str | None) -> Verdict:
    """If nobody comes, nothing is recorded."""
    encoder, best, hint, seen_at = desk.encoder, list[Probe](), None, None
    compared, far_frames, next_look = list[Probe](), 0, -math.inf
    for glimpse in one_presence(glimpses, ATTEMPT_SECONDS):
        hint = glimpse.flaw if glimpse.eyes else hint
        if glimpse.flaw or glimpse.frame.taken < next_look:
            continue
        eyes = glimpse.probes(encoder)
        usable = [probe for probe in eyes if not probe.capture.flaw()]
        if len(compared) + len(usable) > CHANCES:
            break
        probes = [with_earlier(probe, compared) for probe in eyes]
        compared, best = compared + usable, max(best, probes, key=_best_score)
        if not usable:
            continue
        seen_at = glimpse.frame.taken
        if guess := desk.peek(probes, subject, CHANCES):
            best = probes
            break
        is_far = guess.outcome == "no_match" and guess.margin > SURE_MARGIN
        if (far_frames := far_frames + is_far) == SURE_FRAMES:
            break
        next_look = seen_at + (0 if is_far else SPACING)
    if not (best or hint):
        return Verdict(Decision.retry("no_eye", subject))
    probes = best or [Probe.failed(hint or "no_eye")]
    return Verdict(desk.decide(probes, subject, CHANCES), seen_at)


def capture_live(
    encoder: Encoder, glimpses: Iterable[Glimpse], eye: Eye, report: OnProgress
) -> Captures:
    """The best few frames of each eye. With two in view, `eye` picks one."""
    good: dict[Eye, list[Probe]] = {}
    poor, next_look, hint = dict[Eye, Probe](), -math.inf, None
    for glimpse in one_presence(glimpses, ENROLLMENT_SECONDS):
        hint = glimpse.flaw if glimpse.eyes else hint
        if glimpse.flaw or glimpse.frame.taken < next_look:
            continue
        next_look = glimpse.frame.taken + SPACING
        for probe in glimpse.probes(encoder):
            side = probe.capture.eye if eye == "unknown" else eye
            if probe.capture.eye in (side, "unknown"):
                frames = good.setdefault(side, [])
                if probe.capture.flaw(to_enroll=True):
                    poor[side] = probe
                elif len(frames) < SEEN_FRAMES:
                    frames.append(probe)
        if len(good) > 1:  # a frame in which one of two eyes was alone has no side
            good.pop("unknown", None)
        report(good)
        if good and all(len(frames) == SEEN_FRAMES for frames in good.values()):
            break
    if not good:
        raise CaptureRejected(hint or "no_eye")
    chosen = {
        side: frames_to_enroll(encoder, frames)
        if len(frames) >= KEPT_FRAMES
        else [poor.get(side) or Probe.failed(hint or "blurred")]
        for side, frames in good.items()
    }
    return vetted(encoder, chosen)


def one_presence(glimpses: Iterable[Glimpse], seconds: float) -> Iterator[Glimpse]:
    """From the first that shows someone, until they leave or their time is up."""
    first, end = None, math.inf
    for glimpse in glimpses:
        if first and (glimpse.presence != first.presence or glimpse.frame.taken > end):
            return
        if not first and glimpse.eyes:
            first, end = glimpse, glimpse.frame.taken + seconds
        if first:
            yield glimpse


def _best_score(probes: list[Probe]) -> float:
    return max((probe.capture.score for probe in probes), default=-math.inf)

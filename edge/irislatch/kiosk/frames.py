"""What becomes of one visitor's frames. `evaluate` runs the same rules on a labeled set."""

from collections.abc import Sequence

from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import group_by_eye, majority
from irislatch.identity.probe import AveragedProbe, Probe

CHANCES = 8  # eyes in frames that one attempt may compare; they share its false match rate
KEPT_FRAMES = 3  # of each eye, for an enrollment
SPACING = 0.15  # seconds; frames any nearer tell nothing new
SURE_FRAMES = 3  # that must agree, before a visitor counts as a stranger or as an attack


def is_attack(refused: int, passed: int) -> bool:
    """By the counts of an eye's frames. Otherwise a lens could wait for one that slips through."""
    return refused >= SURE_FRAMES and refused > passed


def with_earlier(probe: Probe, earlier: Sequence[Probe]) -> Probe:
    """The eye, averaged with the latest of its earlier frames. Together they take one chance."""
    same_side = [each for each in reversed(earlier) if each.capture.eye == probe.capture.eye]
    return AveragedProbe(probe, same_side)


def frames_to_enroll(encoder: Encoder, frames: Sequence[Probe]) -> list[Probe]:
    """The best few of one eye's good frames, with their average in place of the very best.

    The single frames stay, as an average alone would let more strangers pass than was calibrated.
    """
    ranked = sorted(frames, key=lambda probe: -probe.capture.score)
    groups = group_by_eye(encoder, ranked)
    agreed = majority(groups)
    # A frame that matches no other is a bad frame. Two that match each other are a second eye.
    has_second_eye = any(len(group) > 1 and group is not agreed for group in groups)
    if has_second_eye or not agreed:
        return [Probe.failed("captures_disagree")]
    best, *others = agreed[:KEPT_FRAMES]
    return [AveragedProbe(best, others), *others]

"""A report on the quality of an image."""

from dataclasses import dataclass

from irislatch.core.errors import ADVICE, Eye, Reason
from irislatch.encoding.stages import Capture, Stages
from irislatch.vision.iso_measures import IsoMeasures, measure


@dataclass(frozen=True)
class Assessment:
    eye: Eye
    score: int  # 0 to 100; 0 for a capture that verification refuses
    can_verify: bool
    can_enroll: bool
    reason: Reason | None  # why it cannot be enrolled
    advice: str | None
    measures: IsoMeasures | None  # None if no iris was found

    @classmethod
    def of(cls, capture: Capture) -> "Assessment":
        flaw = capture.flaw() or capture.flaw(to_enroll=True)
        stages = capture.result
        return cls(
            eye=capture.eye,
            score=round(max(capture.score, 0)),
            can_verify=not capture.flaw(),
            can_enroll=not flaw,
            reason=flaw,
            advice=flaw and ADVICE[flaw],
            measures=(
                measure(stages.image, stages.boundaries, stages.visible)
                if isinstance(stages, Stages)
                else None
            ),
        )

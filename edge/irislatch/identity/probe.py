"""A captured eye, in whichever code a store's templates need."""

from collections.abc import Mapping, Sequence

from irislatch.core.errors import Eye, Reason
from irislatch.core.template import Template
from irislatch.encoding.averaging import average
from irislatch.encoding.encoder import Encoder
from irislatch.encoding.stages import Capture, Stages
from irislatch.matching.pair import compare
from irislatch.vision.pyramid import Pyramid

Encoders = Mapping[str, Encoder]  # by code ID


class Probe:
    def __init__(self, capture: Capture, name: str | None = None) -> None:
        self.capture = capture
        self.name = name
        self._stages: dict[str, Stages] = {}
        self._mirrored: dict[str, Template] = {}
        if isinstance(capture.result, Stages):
            self._stages[capture.result.template.format.id] = capture.result

    @classmethod
    def failed(cls, reason: Reason) -> "Probe":
        return cls(Capture("unknown", reason))

    def stages(self, encoder: Encoder) -> Stages:
        if (code_id := encoder.code_id) not in self._stages:
            first = self.capture.stages
            frame = Pyramid(first.image)
            found = encoder.locate_again(frame, first.boundaries)
            self._stages[code_id] = encoder.describe(frame, found)
        return self._stages[code_id]

    def template(self, encoder: Encoder) -> Template:
        return self.stages(encoder).template

    def mirrored(self, encoder: Encoder) -> Template:
        if encoder.code_id not in self._mirrored:
            self._mirrored[encoder.code_id] = encoder.mirrored(self.stages(encoder))
        return self._mirrored[encoder.code_id]

    def distance_to(self, template: Template, encoders: Encoders) -> float:
        return compare(self.template(encoders[template.format.id]), template).distance


class AveragedProbe(Probe):
    """A frame whose template, in each code, is its average with other frames of the same eye.

    All else is the frame's own: its side, its quality, its stages and its mirror image.
    """

    def __init__(self, frame: Probe, others: Sequence[Probe]) -> None:
        super().__init__(frame.capture, frame.name)
        self._frame = frame
        self._others = [each for each in others if not each.capture.flaw()]
        self._averages: dict[str, Template] = {}

    def stages(self, encoder: Encoder) -> Stages:
        return self._frame.stages(encoder)

    def template(self, encoder: Encoder) -> Template:
        if encoder.code_id not in self._averages:
            others = [each.stages(encoder) for each in self._others]
            self._averages[encoder.code_id] = average(encoder, self.stages(encoder), others)
        return self._averages[encoder.code_id]


class Probes:
    """The eyes of one image or frame, on which one decision rests."""

    def __init__(self, eyes: Sequence[Probe], chances: int = 1) -> None:
        """`chances` is how many eyes the whole attempt may try. They share the false match rate."""
        self.eyes = eyes
        self.usable = [probe for probe in eyes if not probe.capture.flaw()]
        self.chances = max(chances, len(self.usable))

    @property
    def flaw(self) -> Reason:
        """Why none is usable."""
        return self.eyes[0].capture.flaw() or "no_eye"

    @property
    def missing_eye(self) -> Eye | None:
        seen = {"unknown", *(probe.capture.eye for probe in self.usable)}
        return next((each.capture.eye for each in self.eyes if each.capture.eye not in seen), None)

    @property
    def doubt(self) -> Reason | None:
        """Why even an owner may not match, with any of them."""
        doubts = [probe.capture.stages.doubt for probe in self.usable]
        return doubts[0] if all(doubts) else None


def views_of(probes: Sequence[Probe], encoder: Encoder) -> list[Template]:
    """One eye as it may already be enrolled: each capture, and the best of them in a mirror."""
    best = max(probes, key=lambda probe: probe.capture.score)
    return [*(probe.template(encoder) for probe in probes), best.mirrored(encoder)]

"""How well prints and lenses are told from live eyes, as ISO/IEC 30107-3 counts it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from rich.progress import Progress

from irislatch.core.errors import ATTACK_REASONS
from irislatch.core.parallel import Spread
from irislatch.core.template import Template
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.accuracy.evaluate import outcomes_of
from irislatch.matching.pair import compare


@dataclass(frozen=True)
class KindErrors:
    """Of one kind of attack. One that is refused for any reason has failed."""

    attacks: int
    passed: int
    matched: int  # of those, the ones that also match a live picture of their eye
    apcer: float


@dataclass(frozen=True)
class AttackErrors:
    kinds: dict[str, KindErrors]
    live: int
    live_refused: int  # as attacks

    @property
    def bpcer(self) -> float | None:
        return self.live_refused / self.live if self.live else None

    def rows(self) -> list[tuple[str, str]]:
        rows = []
        for kind, errors in self.kinds.items():
            counts = f"{errors.passed:,} of {errors.attacks:,}; {errors.matched:,} also match"
            rows.append((f"Attacks that pass (APCER): {kind}", f"{errors.apcer:.2%} ({counts})"))
        refused = "not measured: needs live eyes"
        if self.bpcer is not None:
            refused = f"{self.bpcer:.2%} ({self.live_refused:,} of {self.live:,})"
        return [*rows, ("Live eyes refused as attacks (BPCER)", refused)]

    def to_json(self) -> dict[str, object]:
        """The standard quotes the kind that passes most."""
        worst = max(errors.apcer for errors in self.kinds.values())
        return {"apcer": worst, "bpcer": self.bpcer} | asdict(self)


def attack_errors(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress, spread: Spread
) -> AttackErrors:
    outcomes = list(zip(samples, outcomes_of(encoder, samples, progress, spread), strict=True))
    live = [(sample, outcome) for sample, outcome in outcomes if not sample.attack]
    enrolled = defaultdict(list)
    for sample, outcome in live:
        if isinstance(outcome, Template):
            enrolled[sample.identity].append(outcome)

    def matches(sample: Sample, template: Template) -> bool:
        distances = (compare(template, each).distance for each in enrolled[sample.identity])
        return any(distance <= encoder.threshold() for distance in distances)

    kinds = {}
    for kind in sorted({sample.attack for sample in samples} - {""}):
        tried = [(sample, outcome) for sample, outcome in outcomes if sample.attack == kind]
        passed = [matches(sample, each) for sample, each in tried if isinstance(each, Template)]
        kinds[kind] = KindErrors(len(tried), len(passed), sum(passed), len(passed) / len(tried))
    return AttackErrors(kinds, len(live), sum(outcome in ATTACK_REASONS for _, outcome in live))

"""Everything that `irislatch evaluate` finds out about a bundle on a labeled set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from rich.progress import Progress

from irislatch.bench.accuracy.figures import Accuracy, error_versus_reject, measure_accuracy
from irislatch.bench.accuracy.label_errors import SUSPECT_FMR, LabelError, likely_label_errors
from irislatch.bench.accuracy.mask_error import MaskError, mask_error
from irislatch.bench.accuracy.scores import Scores, score_pairs
from irislatch.encoder import Encoder
from irislatch.errors import Reason
from irislatch.manifest import Sample
from irislatch.parallel import Spread, on_all_cores
from irislatch.stages import Stages
from irislatch.template import Template
from irislatch.vision.images import read_mask

SHARD = 64  # images


@dataclass(frozen=True)
class Evaluation:
    backend: str
    scores: Scores
    accuracy: Accuracy
    enrollable: float  # share of the images
    error_versus_reject: dict[float, float]
    mask_error: MaskError | None  # the mean, if the set has masks
    label_errors: list[LabelError]

    def refused_images(self) -> dict[str, str]:
        return {str(self.scores.samples[n].path): why for n, why in self.scores.refusals.items()}

    def rows(self) -> list[tuple[str, str]]:
        rows = [("Backend", self.backend), *self.accuracy.rows()]
        rows.append(("Good enough to enroll", f"{self.enrollable:.1%}"))
        for share in (0.02, 0.05, 0.1):
            name = f"FNMR at the default, without the {share:.0%} of lowest quality"
            rows.append((name, f"{self.error_versus_reject[share]:.2%}"))
        if self.mask_error:
            rows.append(("Mask error, lids alone", f"{self.mask_error.between_lids:.2%}"))
            rows.append(("Mask error, with lashes and glints", f"{self.mask_error.clear_iris:.2%}"))
        return rows

    def to_json(self) -> dict[str, object]:
        return asdict(self.accuracy) | {
            "backend": self.backend,
            "enrollable": self.enrollable,
            "error_versus_reject": self.error_versus_reject,
            "mask_error": self.mask_error and self.mask_error._asdict(),
            "likely_label_errors": [asdict(error) for error in self.label_errors],
            "refused_images": self.refused_images(),
        }


class Encoded(NamedTuple):
    outcome: Template | Reason
    score: float = 0
    can_enroll: bool = False
    mask_error: MaskError | None = None


def evaluate(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress, spread: Spread = on_all_cores
) -> Evaluation:
    encoded = encode_set(encoder, samples, progress, spread)
    scores = score_pairs(samples, [each.outcome for each in encoded], progress, spread)
    masks = [each.mask_error for each in encoded if each.mask_error]
    return Evaluation(
        encoder.backend,
        scores,
        measure_accuracy(scores, encoder.threshold),
        float(np.mean([each.can_enroll for each in encoded])),
        error_versus_reject(scores, [each.score for each in encoded], encoder.threshold()),
        MaskError(*np.mean(masks, axis=0).tolist()) if masks else None,
        likely_label_errors(scores, encoder.threshold(SUSPECT_FMR)),
    )


def score_set(encoder: Encoder, samples: Sequence[Sample], progress: Progress) -> Scores:
    return score_pairs(samples, outcomes_of(encoder, samples, progress), progress)


def outcomes_of(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress
) -> list[Template | Reason]:
    """Each sample's template, or the reason that it has none."""
    unmasked = [replace(sample, mask=None) for sample in samples]
    return [each.outcome for each in encode_set(encoder, unmasked, progress)]


def encode_set(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress, spread: Spread = on_all_cores
) -> list[Encoded]:
    shards = (samples[start : start + SHARD] for start in range(0, len(samples), SHARD))
    encoded = chain.from_iterable(spread(partial(_encode_shard, encoder), shards))
    return list(progress.track(encoded, len(samples), description="encode"))


def _encode_shard(encoder: Encoder, samples: Sequence[Sample]) -> list[Encoded]:
    return [_encode(encoder, sample) for sample in samples]


def _encode(encoder: Encoder, sample: Sample) -> Encoded:
    # Of an image with both eyes, the labeled one.
    capture = max(
        encoder.captures(sample.path), key=lambda each: (each.eye == sample.eye, each.score)
    )
    if not isinstance(stages := capture.found, Stages):
        return Encoded(stages)
    error = mask_error(stages, read_mask(sample.mask, stages.image.shape)) if sample.mask else None
    can_enroll = not capture.flaw(to_enroll=True)
    return Encoded(capture.flaw() or stages.template, capture.score, can_enroll, error)

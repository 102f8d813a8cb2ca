"""Everything that `irislatch evaluate` finds out about a bundle on a labeled set."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from rich.progress import Progress

from irislatch.core.errors import Reason
from irislatch.core.parallel import Spread, on_all_cores
from irislatch.core.template import Template
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.encoding.stages import Capture, Stages
from irislatch.evaluation.accuracy.figures import Accuracy, error_versus_reject, measure_accuracy
from irislatch.evaluation.accuracy.label_errors import SUSPECT_FMR, LabelError, likely_label_errors
from irislatch.evaluation.accuracy.mask_error import MaskError, mask_error
from irislatch.evaluation.accuracy.scores import Scores, score_pairs
from irislatch.evaluation.accuracy.visits import (
    VISIT_FRAMES,
    EyeVisits,
    VisitErrors,
    draws_for_each,
    simulate_visits,
    visit_errors,
)
from irislatch.vision.images import read_mask

SHARD = 64  # images
GROUP = 24  # images of one eye, whose features are held at once to draw visits from


@dataclass(frozen=True)
class Evaluation:
    backend: str
    scores: Scores
    accuracy: Accuracy
    per_visit: VisitErrors | None  # None if no eye has enough images
    enrollable: float  # share of the images
    error_versus_reject: dict[float, float]
    mask_error: MaskError | None  # the mean, if the set has masks
    label_errors: list[LabelError]

    def refused_images(self) -> dict[str, str]:
        return {str(self.scores.samples[n].path): why for n, why in self.scores.refusals.items()}

    def rows(self) -> list[tuple[str, str]]:
        rows = [("Backend", self.backend), *self.accuracy.rows()]
        if self.per_visit:
            rows += self.per_visit.rows()
        else:
            rows.append(("Error per visit", f"not measured: needs {VISIT_FRAMES} images of an eye"))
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
            "per_visit": asdict(self.per_visit) if self.per_visit else None,
            "enrollable": self.enrollable,
            "error_versus_reject": self.error_versus_reject,
            "mask_error": self.mask_error._asdict() if self.mask_error else None,
            "likely_label_errors": [asdict(error) for error in self.label_errors],
            "refused_images": self.refused_images(),
        }


class Encoded(NamedTuple):
    outcome: Template | Reason
    score: float = 0
    can_enroll: bool = False
    mask_error: MaskError | None = None


class EncodedGroup(NamedTuple):
    images: list[Encoded]
    visits: EyeVisits | None


def has_pairs(samples: Sequence[Sample]) -> bool:
    """Both of one eye and of two, as error rates need."""
    return 1 < len({sample.identity for sample in samples}) < len(samples)


def evaluate(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress, spread: Spread = on_all_cores
) -> Evaluation:
    encoded, visits = encode_set(encoder, samples, progress, spread, with_visits=True)
    scores = score_pairs(samples, [each.outcome for each in encoded], progress, spread)
    masks = [each.mask_error for each in encoded if each.mask_error]
    return Evaluation(
        encoder.backend,
        scores,
        measure_accuracy(scores, encoder.threshold),
        visit_errors(encoder, visits),
        float(np.mean([each.can_enroll for each in encoded])),
        error_versus_reject(scores, [each.score for each in encoded], encoder.threshold()),
        MaskError(*np.mean(masks, axis=0).tolist()) if masks else None,
        likely_label_errors(scores, encoder.threshold(SUSPECT_FMR)),
    )


def score_set(encoder: Encoder, samples: Sequence[Sample], progress: Progress) -> Scores:
    return score_pairs(samples, outcomes_of(encoder, samples, progress), progress)


def outcomes_of(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress, spread: Spread = on_all_cores
) -> list[Template | Reason]:
    """Each sample's template, or the reason that it has none."""
    unmasked = [replace(sample, mask=None) for sample in samples]
    encoded, _ = encode_set(encoder, unmasked, progress, spread)
    return [each.outcome for each in encoded]


def encode_set(
    encoder: Encoder,
    samples: Sequence[Sample],
    progress: Progress,
    spread: Spread = on_all_cores,
    *,
    with_visits: bool = False,
) -> tuple[list[Encoded], list[EyeVisits]]:
    """Visits are made where an eye is encoded, as the features of a whole set would not fit."""
    groups = _groups(samples)
    enough_for_a_visit = [group for group in groups if len(group) >= VISIT_FRAMES]
    draws = draws_for_each(len(enough_for_a_visit)) if with_visits else 0
    shards = _shards([samples[index] for index in group] for group in groups)
    results = chain.from_iterable(spread(partial(_encode_shard, encoder, draws), shards))
    encoded: dict[int, Encoded] = {}
    visits: list[EyeVisits] = []
    tracked = progress.track(results, len(groups), description="encode")
    for group, result in zip(groups, tracked, strict=True):
        encoded.update(zip(group, result.images, strict=True))
        if result.visits:
            visits.append(result.visits)
    return [encoded[index] for index in range(len(samples))], visits


def _groups(samples: Sequence[Sample]) -> list[list[int]]:
    """The indices of each eye's samples, split evenly into several groups if they are many."""
    by_eye: dict[object, list[int]] = {}
    for index, sample in enumerate(samples):
        by_eye.setdefault(sample.identity, []).append(index)
    groups = []
    for indices in by_eye.values():
        parts = math.ceil(len(indices) / GROUP)
        groups += [indices[part::parts] for part in range(parts)]
    return groups


def _shards(groups: Iterable[list[Sample]]) -> Iterator[list[list[Sample]]]:
    shard: list[list[Sample]] = []
    for group in groups:
        if sum(map(len, shard)) >= SHARD:
            yield shard
            shard = []
        shard.append(group)
    yield shard


def _encode_shard(encoder: Encoder, draws: int, shard: list[list[Sample]]) -> list[EncodedGroup]:
    return [_encode_group(encoder, draws, samples) for samples in shard]


def _encode_group(encoder: Encoder, draws: int, samples: list[Sample]) -> EncodedGroup:
    images = []
    captures = []
    for sample in samples:
        encoded, capture = _encode(encoder, sample)
        images.append(encoded)
        captures.append(capture)
    if not draws or len(samples) < VISIT_FRAMES:
        return EncodedGroup(images, None)
    return EncodedGroup(images, simulate_visits(encoder, samples[0].identity, captures, draws))


def _encode(encoder: Encoder, sample: Sample) -> tuple[Encoded, Capture]:
    capture = encoder.best_capture(sample.path, sample.eye)
    stages = capture.result
    if not isinstance(stages, Stages):
        return Encoded(stages), capture
    error = mask_error(stages, read_mask(sample.mask, stages.image.shape)) if sample.mask else None
    can_enroll = not capture.flaw(to_enroll=True)
    encoded = Encoded(capture.flaw() or stages.template, capture.score, can_enroll, error)
    without_image = stages._replace(image=np.empty((0, 0), np.uint8))  # it may take megabytes
    return encoded, capture._replace(result=without_image)

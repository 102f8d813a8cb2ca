"""Everything that `irislatch evaluate` finds out about a bundle on a labeled set."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from rich.progress import Progress

from irislatch.bench.accuracy import Accuracy, measure_accuracy
from irislatch.bench.label_errors import SUSPECT_FMR, LabelError, likely_label_errors
from irislatch.bench.mask_error import MaskError, mask_error
from irislatch.bench.scores import Scores, on_all_cores, score_pairs
from irislatch.encoder import Encoder
from irislatch.errors import CaptureRejected
from irislatch.manifest import Sample
from irislatch.template import Template
from irislatch.vision.images import read_mask
from irislatch.vision.quality import require_usable


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    accuracy: Accuracy
    mask_error: MaskError | None  # the mean, if the set has masks
    label_errors: list[LabelError]

    def refused_images(self) -> dict[str, str]:
        return {str(self.scores.samples[n].path): why for n, why in self.scores.refusals.items()}

    def rows(self) -> list[tuple[str, str]]:
        rows = self.accuracy.rows()
        if self.mask_error:
            rows.append(("Mask error, lids alone", f"{self.mask_error.between_lids:.2%}"))
            rows.append(("Mask error, with lashes and glints", f"{self.mask_error.clear_iris:.2%}"))
        return rows

    def to_json(self) -> dict[str, object]:
        return asdict(self.accuracy) | {
            "mask_error": self.mask_error and self.mask_error._asdict(),
            "likely_label_errors": [asdict(error) for error in self.label_errors],
            "refused_images": self.refused_images(),
        }


def evaluate(encoder: Encoder, samples: Sequence[Sample], progress: Progress) -> Evaluation:
    scores, masks = score_set(encoder, samples, progress)
    return Evaluation(
        scores,
        measure_accuracy(scores, encoder.threshold()),
        MaskError(*np.mean(masks, axis=0).tolist()) if masks else None,
        likely_label_errors(scores, encoder.threshold(SUSPECT_FMR)),
    )


def score_set(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress
) -> tuple[Scores, list[MaskError]]:
    """All pairs, and the mask error of each image that has a true mask and an eye to find."""

    def encode(sample: Sample) -> tuple[Template | str, MaskError | None]:
        error = None
        try:
            stages = encoder.inspect(sample.path)
            if sample.mask:
                error = mask_error(stages, read_mask(sample.mask, stages.image.shape))
            require_usable(stages.quality)
        except CaptureRejected as rejected:
            return rejected.reason, error
        return stages.template, error

    encoded = progress.track(on_all_cores(encode, samples), len(samples), description="encode")
    outcomes, errors = zip(*encoded, strict=True)
    return score_pairs(samples, outcomes, progress), list(filter(None, errors))

"""The UniNet paper's comparison: three tuned baselines and the networks, on the same images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from rich.progress import Progress

from irislatch.core.errors import CaptureRejected
from irislatch.core.parallel import on_all_cores
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.accuracy.baselines import GRIDS, Filter, encode_strip
from irislatch.evaluation.accuracy.curves import Curves
from irislatch.evaluation.accuracy.evaluate import score_set
from irislatch.evaluation.accuracy.figures import d_prime, supports
from irislatch.evaluation.accuracy.scores import Scores, number_by, score_pairs

FAR = 1e-3
NETWORKS = {"UniNet CrossDB": "paper", "UniNet WithinDB": "paper-iitd", "irislatch": "default"}
# FRR at 0.1% FAR and EER on IITD, from Zhao and Kumar (2017).
PUBLISHED = {
    "2D Gabor": (0.0161, 0.0111),
    "1D log-Gabor": (0.0181, 0.0138),
    "Ordinal": (0.0170, 0.0125),
    "UniNet CrossDB": (0.0082, 0.0064),
    "UniNet WithinDB": (0.0119, 0.0073),
}
MaskedStrip = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Row:
    method: str
    setting: str
    frr: float | None  # None where there are too few pairs to say
    eer: float
    d_prime: float | None
    published_on_iitd: tuple[float, float] | None

    @classmethod
    def of(cls, method: str, setting: str, scores: Scores) -> "Row":
        curves = Curves.of(scores)
        frr = curves.fnmr_at(FAR) if supports(scores, FAR) else None
        return cls(method, setting, frr, curves.eer(), d_prime(scores), PUBLISHED.get(method))

    def cells(self) -> list[str]:
        def rates(*values: float | None) -> str:
            return " / ".join("too few pairs" if rate is None else f"{rate:.2%}" for rate in values)

        return [
            self.method,
            rates(self.frr, self.eer),
            f"{self.d_prime:.1f}" if self.d_prime else "",
            rates(*self.published_on_iitd) if self.published_on_iitd else "",
            self.setting,
        ]


def compare_methods(
    train: Sequence[Sample], test: Sequence[Sample], tuning_eyes: int, progress: Progress
) -> Iterator[Row]:
    """Baselines get the strips and masks of the `paper` bundle, and are tuned on `train` alone."""
    eyes = number_by(train, lambda sample: sample.identity)
    tuning = [sample for sample, eye in zip(train, eyes, strict=True) if eye < tuning_eyes]
    encoder = Encoder("paper")
    tuning_strips = _unwrap_all(encoder, tuning, progress)
    test_strips = _unwrap_all(encoder, test, progress)
    for method, grid in GRIDS.items():
        best = max(
            progress.track(grid, description=f"tune {method}"),
            key=lambda point: d_prime(_score(point, tuning, tuning_strips)) or 0,
        )
        yield Row.of(method, repr(best), _score(best, test, test_strips, progress))
    for method, bundle in NETWORKS.items():
        yield Row.of(method, bundle, score_set(Encoder(bundle), test, progress))


def _unwrap_all(
    encoder: Encoder, samples: Sequence[Sample], progress: Progress
) -> list[MaskedStrip | str]:
    def unwrap(sample: Sample) -> MaskedStrip | str:
        try:
            stages = encoder.inspect(sample.path)
        except CaptureRejected as rejected:
            return rejected.reason
        return stages.strip, cv2.resize(stages.visible, stages.strip.shape[::-1]) > 0.5

    return list(progress.track(on_all_cores(unwrap, samples), len(samples), description="unwrap"))


def _score(
    method: Filter,
    samples: Sequence[Sample],
    strips: list[MaskedStrip | str],
    progress: Progress | None = None,
) -> Scores:
    outcomes = [each if isinstance(each, str) else encode_strip(method, *each) for each in strips]
    return score_pairs(samples, outcomes, progress)

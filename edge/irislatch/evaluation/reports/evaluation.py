"""An evaluation's report: its curves, and its worst pairs drawn stage by stage."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.accuracy.curves import Curves, resample_subjects
from irislatch.evaluation.accuracy.evaluate import Evaluation
from irislatch.evaluation.accuracy.figures import MIN_FALSE_MATCHES
from irislatch.evaluation.accuracy.scores import Scores
from irislatch.evaluation.accuracy.training_overlap import training_warning
from irislatch.evaluation.reports.page import jpeg, write_page
from irislatch.evaluation.reports.pictures import draw_stages
from irislatch.evaluation.reports.plots import GRAY, TEAL, Axis, Line, histograms, plot

WORST_PAIRS = 6


class Side(NamedTuple):
    sample: Sample
    pictures: dict[str, str]


def write_report(path: Path, title: str, evaluation: Evaluation, encoder: Encoder) -> None:
    scores = evaluation.scores

    def side(index: int) -> Side:
        pictures = draw_stages(encoder.inspect(scores.samples[index].path))
        del pictures["frame"]  # it is under the circles
        return Side(scores.samples[index], {name: jpeg(each) for name, each in pictures.items()})

    def drawn(pairs: np.ndarray) -> list[tuple[float, list[Side]]]:
        return [(distance, [side(a), side(b)]) for a, b, distance in _varied(pairs, scores)]

    plots = {
        "DET curve": _det_curve(scores),
        "Distances, and the default threshold": histograms(scores, threshold=encoder.threshold()),
        "Error versus reject": _error_versus_reject(evaluation),
    }
    write_page(
        path,
        "evaluation.html",
        plots,
        title=title,
        code_id=encoder.code_id,
        evaluation=evaluation,
        warning=training_warning(scores.samples),
        worst={
            "Farthest pairs of one eye": drawn(np.sort(scores.genuine, order="distance")[::-1]),
            "Nearest pairs of different eyes": drawn(scores.impostor_tail),
        },
    )


def _varied(pairs: np.ndarray, scores: Scores) -> list[tuple[int, int, float]]:
    """The first few pairs, each of other eyes: one bad image would otherwise fill the page."""
    chosen: dict[frozenset[tuple[str, str]], tuple[int, int, float]] = {}
    for first, second, distance in pairs.tolist():
        if len(chosen) == WORST_PAIRS:
            break
        if not {first, second} & scores.refusals.keys():
            eyes = frozenset(scores.samples[index].identity for index in (first, second))
            chosen.setdefault(eyes, (first, second, distance))
    return list(chosen.values())


def _det_curve(scores: Scores) -> str:
    rates = np.geomspace(min(MIN_FALSE_MATCHES / scores.impostor_pairs, 0.1), 0.5, 120)
    measured, *resampled = (
        [curves.fnmr_at(rate) for rate in rates]
        for curves in (Curves.of(scores), *resample_subjects(scores, 100))
    )
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0).clip(0, 1)
    interval = np.append(rates, rates[::-1]), np.append(low, high[::-1])
    return plot(
        Axis("False match rate", is_log=True),
        Axis("False non-match rate", "{:.1%}", is_log=True, offset=1e-4),
        [
            Line("95% interval", *interval, GRAY, is_dashed=True),
            Line("measured", rates, np.clip(measured, 0, 1), TEAL),
        ],
    )


def _error_versus_reject(evaluation: Evaluation) -> str:
    shares, rates = np.array(list(evaluation.error_versus_reject.items())).T
    return plot(
        Axis("Genuine pairs left out", "{:.0%}"),
        Axis("FNMR at the default threshold", "{:.2%}"),
        [
            Line("at random", shares, np.full_like(rates, rates[0]), GRAY, is_dashed=True),
            Line("lowest quality first", shares, rates, TEAL),
        ],
    )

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
from irislatch.evaluation.reports.page import html_table, jpeg, write_page
from irislatch.evaluation.reports.pictures import draw_stages
from irislatch.evaluation.reports.plots import GRAY, TEAL, Axis, Line, histograms, plot

WORST_PAIRS = 6
LOWEST_FNMR = 1e-4


class DrawnSample(NamedTuple):
    sample: Sample
    pictures: dict[str, str]


def write_report(
    path: Path, title: str, evaluation: Evaluation, rows: list[tuple[str, str]], encoder: Encoder
) -> None:
    scores = evaluation.scores

    def draw_sample(index: int) -> DrawnSample:
        sample = scores.samples[index]
        pictures = draw_stages(encoder.inspect(sample.path))
        del pictures["frame"]  # it is under the circles
        return DrawnSample(sample, {name: jpeg(each) for name, each in pictures.items()})

    def draw_pairs(pairs: np.ndarray) -> list[tuple[float, list[DrawnSample]]]:
        return [
            (distance, [draw_sample(first), draw_sample(second)])
            for first, second, distance in _varied_pairs(pairs, scores)
        ]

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
        table=html_table(rows),
        evaluation=evaluation,
        warning=training_warning(scores.samples),
        worst={
            "Farthest pairs of one eye": draw_pairs(
                np.sort(scores.genuine, order="distance")[::-1]
            ),
            "Nearest pairs of different eyes": draw_pairs(scores.impostor_tail),
        },
    )


def _varied_pairs(pairs: np.ndarray, scores: Scores) -> list[tuple[int, int, float]]:
    """The first few pairs, each of other eyes: one bad image would otherwise fill the page."""
    chosen: dict[frozenset[tuple[str, str]], tuple[int, int, float]] = {}
    for first, second, distance in pairs.tolist():
        if len(chosen) == WORST_PAIRS:
            break
        if first in scores.refusals or second in scores.refusals:
            continue
        eyes = frozenset(scores.samples[index].identity for index in (first, second))
        chosen.setdefault(eyes, (first, second, distance))
    return list(chosen.values())


def _det_curve(scores: Scores) -> str:
    rates = np.geomspace(min(MIN_FALSE_MATCHES / scores.impostor_pairs, 0.1), 0.5, 120)

    def fnmrs(curves: Curves) -> list[float]:
        return [curves.fnmr_at(rate) for rate in rates]

    measured = fnmrs(Curves.of(scores))
    resampled = [fnmrs(curves) for curves in resample_subjects(scores, 100)]
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    # One outline: out along the lower bound, and back along the upper.
    outline_x = np.append(rates, rates[::-1])
    outline_y = np.append(low, high[::-1])
    return plot(
        Axis("False match rate", is_log=True),
        Axis(f"FNMR, with 0 drawn at {LOWEST_FNMR:g}", is_log=True, floor=LOWEST_FNMR),
        [
            Line("95% interval", outline_x, outline_y, GRAY, is_dashed=True),
            Line("measured", rates, measured, TEAL),
        ],
    )


def _error_versus_reject(evaluation: Evaluation) -> str:
    left_out = [100 * share for share in evaluation.error_versus_reject]
    fnmrs = [100 * fnmr for fnmr in evaluation.error_versus_reject.values()]
    return plot(
        Axis("Genuine pairs left out, in percent"),
        Axis("FNMR at the default, in percent"),
        [
            Line("at random", left_out, [fnmrs[0]] * len(fnmrs), GRAY, is_dashed=True),
            Line("poorest first", left_out, fnmrs, TEAL),
        ],
    )

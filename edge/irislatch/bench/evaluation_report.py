"""An evaluation's report: its curves, and its worst pairs drawn stage by stage."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from irislatch.bench.accuracy import MIN_FALSE_MATCHES
from irislatch.bench.curves import Curves, resample_subjects
from irislatch.bench.evaluate import Evaluation
from irislatch.bench.html import GENUINE, histograms, jpeg, new_axes, write_page
from irislatch.bench.pictures import draw_stages
from irislatch.bench.scores import Scores
from irislatch.encoder import Encoder
from irislatch.manifest import Sample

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

    distances = histograms(scores)
    distances.axvline(encoder.threshold(), color="black", ls="--", lw=1)
    plots = {
        "DET curve": _det_curve(scores),
        "Distances, and the default threshold": distances,
        "Error versus reject": _error_versus_reject(evaluation),
    }
    write_page(
        path,
        "evaluation.html",
        plots,
        title=title,
        code_id=encoder.bundle.manifest.code.id,
        evaluation=evaluation,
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


def _det_curve(scores: Scores) -> Axes:
    lowest = min(MIN_FALSE_MATCHES / scores.impostor_pairs, 0.1)
    rates = np.geomspace(lowest, 0.5, 120)
    measured, *resampled = (
        [curves.fnmr_at(rate) for rate in rates]
        for curves in (Curves.of(scores), *resample_subjects(scores, 100))
    )
    axes = new_axes()
    band = np.quantile(resampled, [0.025, 0.975], axis=0)
    axes.fill_between(rates, *band, color=GENUINE, alpha=0.15, lw=0, label="95% interval")
    axes.plot(rates, measured, color=GENUINE, label="measured")
    axes.set_yscale("symlog", linthresh=1e-3, linscale=0.5)  # a rate may be 0
    axes.set(xscale="log", xlim=(lowest, 0.5), ylim=(-1e-4, 1))
    axes.set(xlabel="False match rate", ylabel="False non-match rate")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
    axes.legend(frameon=False)
    return axes


def _error_versus_reject(evaluation: Evaluation) -> Axes:
    axes, (shares, rates) = new_axes(), np.array(list(evaluation.error_versus_reject.items())).T
    axes.plot(shares, rates, color=GENUINE, label="lowest quality first")
    axes.axhline(rates[0], color="gray", ls="--", lw=1, label="at random")
    axes.set(xlabel="Genuine pairs left out", ylabel="FNMR at the default threshold", ylim=0)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return axes

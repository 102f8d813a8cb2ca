"""An evaluation as one HTML file, which loads nothing from anywhere else."""

import base64
import io
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from PIL import Image

from irislatch.bench.accuracy import MIN_FALSE_MATCHES
from irislatch.bench.curves import Curves, resample_subjects
from irislatch.bench.evaluate import Evaluation
from irislatch.bench.pictures import draw_stages
from irislatch.bench.scores import EDGES, Scores
from irislatch.encoder import Encoder
from irislatch.manifest import Sample

WORST_PAIRS = 6
GENUINE, IMPOSTOR = "#0b7a75", "#c8553d"


class Side(NamedTuple):
    sample: Sample
    pictures: dict[str, str]


def write_report(path: Path, title: str, evaluation: Evaluation, encoder: Encoder) -> None:
    scores = evaluation.scores

    def side(index: int) -> Side:
        pictures = draw_stages(encoder.inspect(scores.samples[index].path))
        del pictures["frame"]  # it is under the circles
        return Side(scores.samples[index], {name: _jpeg(each) for name, each in pictures.items()})

    def drawn(pairs: np.ndarray) -> list[tuple[float, list[Side]]]:
        return [(distance, [side(a), side(b)]) for a, b, distance in _varied(pairs, scores)]

    page = resources.files("irislatch.bench").joinpath("report.html").read_text("utf-8")
    html = jinja2.Template(page, autoescape=True).render(
        title=title,
        code_id=encoder.bundle.manifest.code.id,
        evaluation=evaluation,
        plots={
            "DET curve": _svg(_det_curve(scores)),
            "Histograms of distances": _svg(_histograms(scores, encoder.threshold())),
        },
        worst={
            "Farthest pairs of one eye": drawn(np.sort(scores.genuine, order="distance")[::-1]),
            "Nearest pairs of different eyes": drawn(scores.impostor_tail),
        },
    )
    path.touch(mode=0o600)  # it holds pictures of people's eyes
    path.write_text(html, "utf-8", errors="replace")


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


def _det_curve(scores: Scores) -> Figure:
    lowest = min(MIN_FALSE_MATCHES / scores.impostor_pairs, 0.1)
    rates = np.geomspace(lowest, 0.5, 120)
    measured, *resampled = (
        [curves.fnmr_at(rate) for rate in rates]
        for curves in (Curves.of(scores), *resample_subjects(scores, 100))
    )
    figure = Figure((5.6, 3.8), layout="constrained")
    axes = figure.subplots()
    band = np.quantile(resampled, [0.025, 0.975], axis=0)
    axes.fill_between(rates, *band, color=GENUINE, alpha=0.15, lw=0, label="95% interval")
    axes.plot(rates, measured, color=GENUINE, label="measured")
    axes.set_yscale("symlog", linthresh=1e-3, linscale=0.5)  # a rate may be 0
    axes.set(xscale="log", xlim=(lowest, 0.5), ylim=(-1e-4, 1))
    axes.set(xlabel="False match rate", ylabel="False non-match rate")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure


def _histograms(scores: Scores, threshold: float) -> Figure:
    figure, bins = Figure((5.6, 3.8), layout="constrained"), np.linspace(0, 0.6, 121).tolist()
    axes = figure.subplots()
    axes.hist(
        EDGES, bins, weights=scores.impostor_bins, color=IMPOSTOR, alpha=0.7, label="different eyes"
    )
    genuine = scores.genuine["distance"]
    axes.hist(genuine[np.isfinite(genuine)], bins, color=GENUINE, alpha=0.7, label="same eye")
    axes.axvline(threshold, color="black", ls="--", lw=1, label="default threshold")
    axes.set(yscale="log", xlim=(0, 0.6), xlabel="Distance", ylabel="Pairs")
    axes.legend(frameon=False, loc="upper left")
    return figure


def _svg(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg")
    return _data_url("image/svg+xml", buffer)


def _jpeg(picture: Image.Image) -> str:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return _data_url("image/jpeg", buffer)


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"

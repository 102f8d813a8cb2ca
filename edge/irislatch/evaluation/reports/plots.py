"""Line plots, as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import ziaplot

from irislatch.evaluation.accuracy.scores import EDGES, Scores

TEAL = "#0b7a75"
RUST = "#c8553d"
GRAY = "#566273"
COLORS = [TEAL, RUST, "#3d5fc8", "#b8860b", "#8a387c"]
SIZE = 640, 400
BINS = np.linspace(0, 0.6, 121)
STYLE = f"""
    Canvas {{ color: white; }}
    Graph {{ color: white; edge_color: {GRAY}; edge_width: 1; }}
    Graph.GridX {{ color: #e4e8ee; stroke: solid; }}
    Graph.GridY {{ color: #e4e8ee; stroke: solid; }}
    Graph.Legend {{ color: none; edge_color: none; radius: 48; pad: 10; }}
"""
GRAPHS = {  # by whether x and y are logarithmic
    (False, False): ziaplot.Graph,
    (True, False): ziaplot.GraphLogX,
    (False, True): ziaplot.GraphLogY,
    (True, True): ziaplot.GraphLogXY,
}


class Axis(NamedTuple):
    name: str
    is_log: bool = False
    floor: float = 0  # lower values are drawn here, as a log axis has no place for 0


class Line(NamedTuple):
    name: str
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    color: str
    is_dashed: bool = False


def plot(x: Axis, y: Axis, lines: Sequence[Line]) -> str:
    graph = GRAPHS[x.is_log, y.is_log]()
    graph.size(*SIZE)
    graph.css(STYLE)
    graph.axesnames(x.name, y.name)
    graph.xrange(*_limits(x, np.concatenate([line.x for line in lines])))
    graph.yrange(*_limits(y, np.concatenate([line.y for line in lines])))
    graph.legend("right")
    for line in lines:
        drawn = ziaplot.PolyLine(np.maximum(line.x, x.floor), np.maximum(line.y, y.floor))
        drawn.name(line.name).color(line.color)
        if line.is_dashed:
            drawn.stroke("dashed")
        if len(line.x) == 1:
            drawn.marker("round", radius=5)
        graph.add(drawn)
    return graph.tosvg()


def _limits(axis: Axis, values: np.ndarray) -> tuple[float, float]:
    """Never equal, even for a single value."""
    if not axis.is_log:
        return 0, float(values.max()) or 1
    low = max(float(values.min()), axis.floor)
    high = max(float(values.max()), axis.floor)
    if low == high:
        return low / 2, high * 2
    return low, high


def histograms(scores: Scores, synthetic: Scores | None = None, threshold: float = 0) -> str:
    """Genuine and impostor distances, with those of a synthetic set dashed."""
    lines = [
        _histogram("same eye", _genuine_shares(scores), TEAL),
        _histogram("different eyes", _impostor_shares(scores), RUST),
    ]
    if synthetic:
        lines.append(_histogram("synthetic", _genuine_shares(synthetic), TEAL, is_dashed=True))
        lines.append(_histogram("synthetic", _impostor_shares(synthetic), RUST, is_dashed=True))
    if threshold > 0:
        lines.append(Line("threshold", [threshold, threshold], [0, 0.1], GRAY, is_dashed=True))
    # The power of ten below the share of one pair, so that one pair stands out from none.
    empty = 10 ** -math.ceil(math.log10(2 * scores.impostor_pairs))
    return plot(Axis("Distance"), Axis("Share of the pairs", is_log=True, floor=empty), lines)


def _genuine_shares(scores: Scores) -> np.ndarray:
    counts, _ = np.histogram(scores.compared_mates["distance"], BINS)
    return counts / max(len(scores.compared_mates), 1)


def _impostor_shares(scores: Scores) -> np.ndarray:
    counts, _ = np.histogram(EDGES, BINS, weights=scores.impostor_bins)
    return counts / scores.impostor_pairs


def _histogram(name: str, shares: np.ndarray, color: str, is_dashed: bool = False) -> Line:
    """The outline of the bars."""
    return Line(name, BINS.repeat(2)[1:-1], shares.repeat(2), color, is_dashed)

"""Line plots, as SVG."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import leather
import numpy as np
from leather import theme
from numpy.typing import ArrayLike

from irislatch.evaluation.accuracy.scores import EDGES, Scores

TEAL, RUST, GRAY = "#0b7a75", "#c8553d", "#566273"
SIZE = 480, 360
BINS = np.linspace(0, 0.6, 121)

theme.tick_font_family = theme.axis_title_font_family = theme.legend_font_family = "sans-serif"
theme.background_color, theme.label_color, theme.tick_color = "white", GRAY, "#e4e8ee"


class Axis(NamedTuple):
    name: str
    format: str = "{:,g}"
    is_log: bool = False
    offset: float = 0  # added before the logarithm, which gives 0 a place

    def ticks(self, values: np.ndarray) -> list[float]:
        """Round numbers, of which the first and the last enclose the values."""
        if not self.is_log:
            return list(map(float, leather.Linear(0, float(values.max()) or 1).ticks()))
        low = math.floor(math.log10(10 * self.offset or values.min()))
        high = max(math.ceil(math.log10(values.max() or 1)), low + 1)
        decades = [10.0**power for power in range(low, high + 1)]
        return [0, *decades] if self.offset else decades

    def place(self, values: ArrayLike, ticks: list[float]) -> list[float]:
        """From 0 at the first tick to 1 at the last."""
        scaled = np.append(values, [ticks[0], ticks[-1]]) + self.offset
        *places, first, last = np.log10(scaled) if self.is_log else scaled
        return [float((place - first) / (last - first)) for place in places]

    def labeled(self, ticks: list[float]) -> leather.Axis:
        labels = list(map(self.format.format, ticks))
        return leather.Axis(self.place(ticks, ticks), lambda _, n, __: labels[n], self.name)


class Line(NamedTuple):
    name: str
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    color: str | None = None
    is_dashed: bool = False


def plot(x: Axis, y: Axis, lines: Sequence[Line]) -> str:
    x_ticks = x.ticks(np.concatenate([line.x for line in lines]))
    y_ticks = y.ticks(np.concatenate([line.y for line in lines]))
    chart = leather.Chart()
    chart.add_x_scale(0, 1)
    chart.add_y_scale(0, 1)
    chart.set_x_axis(x.labeled(x_ticks))
    chart.set_y_axis(y.labeled(y_ticks))
    for line in lines:
        points = list(zip(x.place(line.x, x_ticks), y.place(line.y, y_ticks), strict=True))
        if len(points) == 1:
            chart.add_dots(points, name=line.name, fill_color=line.color)
        else:
            dashes = "5 4" if line.is_dashed else None
            chart.add_line(points, name=line.name, stroke_color=line.color, stroke_dasharray=dashes)
    chart.to_svg(svg := io.StringIO(), *SIZE)
    return svg.getvalue()


def histograms(scores: Scores, synthetic: Scores | None = None, threshold: float = 0) -> str:
    """Genuine and impostor distances, with those of a synthetic set dashed."""
    lines = []
    for each in filter(None, (scores, synthetic)):
        is_synthetic, genuine = each is synthetic, each.compared_mates["distance"]
        for name, color, values, counts in (
            ("same eye", TEAL, genuine, np.ones_like(genuine)),
            ("different eyes", RUST, EDGES, each.impostor_bins),
        ):
            shares = np.histogram(values, BINS, weights=counts / counts.sum())[0]
            label = "synthetic" if is_synthetic else name
            lines.append(Line(label, BINS.repeat(2)[1:-1], shares.repeat(2), color, is_synthetic))
    if threshold > 0:
        lines.append(Line("threshold", [threshold] * 2, [0, 0.1], GRAY, is_dashed=True))
    share = Axis("Share of the pairs", is_log=True, offset=0.1 / scores.impostor_pairs)
    return plot(Axis("Distance"), share, lines)

"""Reports as one HTML file each, which loads nothing from anywhere else."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from irislatch.bench.scores import EDGES, Scores
from irislatch.files import whole_file

GENUINE, IMPOSTOR = "#0b7a75", "#c8553d"


def write_page(path: Path, page: str, plots: Mapping[str, Axes], **values: object) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    drawn = {name: _svg(axes) for name, axes in plots.items()}
    with whole_file(path) as file:
        file.write(pages.get_template(page).render(plots=drawn, **values).encode(errors="replace"))


def new_axes() -> Axes:
    axes = Figure((5.6, 3.8), layout="constrained").subplots()
    axes.grid(alpha=0.25)
    return axes


def histograms(scores: Scores, synthetic: Scores | None = None) -> Axes:
    """Genuine and impostor distances, with those of a synthetic set as outlines."""
    axes, bins = new_axes(), np.linspace(0, 0.6, 121).tolist()
    for each in filter(None, (scores, synthetic)):
        genuine = each.compared_mates["distance"]
        for label, color, values, counts in (
            ("different eyes", IMPOSTOR, EDGES, each.impostor_bins),
            ("same eye", GENUINE, genuine, np.ones_like(genuine)),
        ):
            shares = np.histogram(values, bins, weights=counts / counts.sum())[0]
            if each is scores:
                axes.stairs(shares, bins, color=color, fill=True, alpha=0.5, label=label)
            else:
                axes.stairs(shares, bins, color=color, label=f"{label}, synthetic")
    axes.set(yscale="log", xlim=(0, 0.6), xlabel="Distance", ylabel="Share of the pairs")
    axes.legend(frameon=False, loc="lower left", fontsize="small")
    return axes


def jpeg(picture: Image.Image) -> str:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return _data_url("image/jpeg", buffer)


def _svg(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer := io.BytesIO(), format="svg")
    return _data_url("image/svg+xml", buffer)


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"

"""The plots and tables of the HTML reports."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from irislatch.evaluation.reports.page import write_table_page
from irislatch.evaluation.reports.plots import SIZE, TEAL, Axis, Line, plot

LOG = Axis("rate", is_log=True, floor=1e-6)


def points_of(svg):
    """The x and y of each point of the teal line. Its sample in the legend is drawn later."""
    paths = ElementTree.fromstring(svg).iterfind(".//{*}path")
    line = next(path for path in paths if path.get("stroke") == TEAL)
    return np.array(re.findall(r"-?[\d.]+", line.get("d")), float).reshape(-1, 2)


def test_decades_are_evenly_spaced_and_zero_lies_at_the_floor():
    line = Line("measured", [10, 100, 1000, 10_000], [0, 1e-5, 1e-4, 1e-3], TEAL)
    steps = np.diff(points_of(plot(Axis("People", is_log=True), LOG, [line])), axis=0)
    assert np.allclose(steps, steps[0], atol=0.01)
    assert np.abs(steps).min() > 50


@pytest.mark.parametrize("axis", [LOG, Axis("MB")], ids=["log", "linear"])
@pytest.mark.parametrize("values", [[0], [0, 0], [0.3], [1e-9, 1], [5e4, 5e4]])
def test_few_or_equal_values_stay_inside_the_plot(axis, values):
    points = points_of(plot(axis, axis, [Line("measured", values, values, TEAL)]))
    assert len(points) == len(values)
    assert (points >= 0).all()
    assert (points <= SIZE).all()


def test_a_page_escapes_all_that_it_is_given(tmp_path):
    text = "<script>&"
    svg = plot(Axis(text), Axis(text), [Line(text, [0, 1], [0, 1], TEAL)])
    assert "<script" not in svg
    write_table_page(tmp_path / "page.html", text, [text], [[text]], {text: svg}, [text])
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page
    assert re.search(r"<td>&lt;script&gt;&amp;\s*</td>", page)


def test_measuring_without_a_report_loads_no_plotting_library():
    modules = ["cli", "evaluation.speed.parts", "evaluation.stress.sweep"]
    modules.append("evaluation.reports.pictures")  # `demo` uses it
    imports = "; ".join(f"import irislatch.{module}" for module in modules)
    program = f"{imports}; import sys; assert 'ziaplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)

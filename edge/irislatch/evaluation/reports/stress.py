"""A stress test's report: its table, and its results against the size of the gallery."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from irislatch.evaluation.reports.page import write_page
from irislatch.evaluation.reports.plots import GRAY, Axis, Line, plot
from irislatch.evaluation.stress.sweep import HEADER, Budget, Result


def write_report(path: Path, results: Sequence[Result], budget: Budget, notes: list[str]) -> None:
    timed = [each for each in results if each.cost]
    rare = Axis("FPIR", is_log=True, offset=1e-8)
    plots = {
        "False negative identification rate": _by_size(
            results, "errors.fnir", Axis("FNIR", "{:.1%}"), budget.fnir
        ),
        "False positive identification rate": _by_size(results, "errors.fpir", rare, budget.fpir),
    }
    if timed:
        slow = Axis("ms", is_log=True)
        plots["Search time at p99"] = _by_size(timed, "cost.p99_ms", slow, budget.latency_ms)
        plots["Memory"] = _by_size(timed, "cost.memory_mb", Axis("MB"))
    rows = [each.row() for each in results]
    write_page(
        path, "table.html", plots, title="Stress test", header=HEADER, rows=rows, notes=notes
    )


def _by_size(results: Sequence[Result], figure: str, axis: Axis, limit: float = 0) -> str:
    lines = []
    for name in dict.fromkeys(each.environment for each in results):
        own = [each for each in results if each.environment == name]
        lines.append(Line(name, [each.size for each in own], list(map(attrgetter(figure), own))))
    if limit:
        sizes = sorted({each.size for each in results})
        lines.append(Line("budget", sizes, [limit] * len(sizes), GRAY, is_dashed=True))
    return plot(Axis("People", "{:,.0f}", is_log=True), axis, lines)

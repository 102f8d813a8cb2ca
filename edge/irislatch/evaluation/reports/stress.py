"""A stress test's report: its table, and its results against the size of the gallery."""

from collections.abc import Callable, Sequence
from itertools import cycle
from operator import attrgetter
from pathlib import Path

from irislatch.evaluation.reports.page import write_table_page
from irislatch.evaluation.reports.plots import COLORS, GRAY, Axis, Line, plot
from irislatch.evaluation.stress.sweep import HEADER, Budget, Result

LOWEST_FPIR = 1e-8


def write_report(path: Path, results: Sequence[Result], budget: Budget, notes: list[str]) -> None:
    fnir = Axis("FNIR, in percent")
    fpir = Axis(f"FPIR, no lower than {LOWEST_FPIR:g}", is_log=True, floor=LOWEST_FPIR)
    plots = {
        "False negative identification rate": _by_size(
            results, lambda result: 100 * result.errors.fnir, fnir, 100 * budget.fnir
        ),
        "False positive identification rate": _by_size(
            results, attrgetter("errors.fpir"), fpir, budget.fpir
        ),
    }
    timed = [result for result in results if result.cost]
    if timed:
        plots["Search time at p99"] = _by_size(
            timed, attrgetter("cost.p99_ms"), Axis("ms", is_log=True), budget.latency_ms
        )
        plots["Memory"] = _by_size(timed, attrgetter("cost.memory_mb"), Axis("MB"))
    rows = [result.row() for result in results]
    write_table_page(path, "Stress test", HEADER, rows, plots, notes)


def _by_size(
    results: Sequence[Result], figure: Callable[[Result], float], axis: Axis, limit: float = 0
) -> str:
    """One line for each environment, and one for the budget's limit."""
    lines = []
    environments = dict.fromkeys(result.environment for result in results)
    for name, color in zip(environments, cycle(COLORS)):
        own = [result for result in results if result.environment == name]
        sizes = [result.size for result in own]
        lines.append(Line(name, sizes, [figure(result) for result in own], color))
    if limit:
        sizes = sorted({result.size for result in results})
        lines.append(Line("budget", sizes, [limit] * len(sizes), GRAY, is_dashed=True))
    return plot(Axis("People", is_log=True), axis, lines)

"""A stress test's results against the size of the gallery."""

from collections.abc import Callable, Sequence

from matplotlib.axes import Axes

from irislatch.bench.html import new_axes
from irislatch.bench.stress_sweep import Budget, Result


def stress_plots(results: Sequence[Result], budget: Budget) -> dict[str, Axes]:
    def plot(value: Callable[[Result], float | None], limit: float | None, scale: str) -> Axes:
        axes = new_axes()
        for name in dict.fromkeys(result.environment for result in results):
            points = [(each.size, value(each)) for each in results if each.environment == name]
            axes.plot(*zip(*points, strict=True), "o-", label=name)
        if limit:
            axes.axhline(limit, color="black", ls="--", lw=1, label="budget")
        axes.set(xscale="log", yscale=scale, xlabel="People")
        axes.legend(frameon=False)
        return axes

    return {
        "Search time at p99, ms": plot(
            lambda r: r.cost.p99_ms if r.cost else None, budget.latency_ms, "log"
        ),
        "Memory, MB": plot(lambda r: r.cost.memory_mb if r.cost else None, None, "linear"),
        "False negative identification rate": plot(lambda r: r.errors.fnir, budget.fnir, "linear"),
        "False positive identification rate; see the table for what is extrapolated": plot(
            lambda r: r.errors.fpir, budget.fpir, "log"
        ),
    }

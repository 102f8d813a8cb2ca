"""A stress test over sizes and environments, and its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace

from rich.progress import Progress

from irislatch.core.parallel import Spread
from irislatch.evaluation.stress.cost import Cost, free_memory, measure_cost
from irislatch.evaluation.stress.errors import Errors, impostor_tail, measure_errors
from irislatch.evaluation.stress.scenario import Scenario
from irislatch.synthetic.population import CALIBRATED, Population

HEADER = [
    "Environment",
    "People",
    "Templates",
    "Median ms",
    "p99 ms",
    "Templates a second",
    "Memory MB",
    "Threshold",
    "Rank-1",
    "FNIR",
    "FPIR",
]


@dataclass(frozen=True)
class Budget:
    latency_ms: float
    fnir: float
    fpir: float


@dataclass(frozen=True)
class Result:
    environment: str
    size: int
    templates: int
    errors: Errors
    cost: Cost | None  # None for a gallery that only a cluster can hold

    def meets(self, budget: Budget) -> bool:
        is_quick = self.cost is not None and self.cost.p99_ms <= budget.latency_ms
        return is_quick and self.errors.fnir <= budget.fnir and self.errors.fpir <= budget.fpir

    def to_json(self) -> dict[str, object]:
        cost = asdict(self.cost) if self.cost else {field.name: None for field in fields(Cost)}
        named = {"environment": self.environment, "size": self.size, "templates": self.templates}
        return named | asdict(self.errors) | cost

    def row(self) -> list[str]:
        speed = ["too large here", "", "", ""]
        if self.cost:
            speed = [
                f"{self.cost.median_ms:.2f}",
                f"{self.cost.p99_ms:.2f}",
                f"{self.cost.templates_per_second:,.0f}",
                f"{self.cost.memory_mb:,.0f}",
            ]
        footnote = "*" if self.errors.fpir_extrapolated else ""
        return [
            self.environment,
            f"{self.size:,}",
            f"{self.templates:,}",
            *speed,
            f"{self.errors.threshold:.3f}",
            f"{self.errors.rank1:.1%}",
            f"{self.errors.fnir:.1%}",
            f"{self.errors.fpir:.1e}{footnote}",
        ]


def sweep(
    largest: Scenario,
    populations: Mapping[str, Population],
    sizes: Sequence[int],
    progress: Progress,
    spread: Spread,
) -> Iterator[Result]:
    for name, codes in populations.items():
        tail, own_calibration = impostor_tail(codes)
        # The paper's codes are not the bundle's, so the same rule needs their own calibration.
        calibration = largest.calibration if name == CALIBRATED else own_calibration
        for size in sizes:
            scenario = replace(largest, codes=codes, size=size, calibration=calibration)
            fits = scenario.bytes_needed <= free_memory()
            cost = measure_cost(scenario, progress) if fits else None
            errors = measure_errors(scenario, tail, progress, spread)
            yield Result(name, size, scenario.templates, errors, cost)


def largest_galleries(results: Sequence[Result], budget: Budget) -> dict[str, int | None]:
    """For each environment, the largest size tried that meets the budget."""
    largest = {}
    for name in dict.fromkeys(result.environment for result in results):
        sizes = [each.size for each in results if each.environment == name and each.meets(budget)]
        largest[name] = max(sizes, default=None)
    return largest


def notes(results: Sequence[Result], backend: str) -> Iterator[str]:
    if any(each.errors.fpir_extrapolated for each in results):
        yield "* Extrapolated from the impostor tail: too few strangers passed to measure it."
    yield f"Times are of the search alone, on the {backend} backend."


def verdict(results: Sequence[Result], budget: Budget) -> str:
    sizes = [
        f"{size:,} people ({name})" if size else f"none of these sizes ({name})"
        for name, size in largest_galleries(results, budget).items()
    ]
    limits = f"p99 {budget.latency_ms:g} ms, FNIR {budget.fnir:.1%} and FPIR {budget.fpir:g}"
    return f"Largest gallery within {limits}: {'; '.join(sizes)}."

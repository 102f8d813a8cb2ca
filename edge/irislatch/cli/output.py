"""Exit codes, and printing for people or for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from irislatch.decision import Decision

ERROR = 2
EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def report(as_json: bool, data: object, text: str) -> None:
    typer.echo(json.dumps(data, allow_nan=False) if as_json else text)


def describe(decision: "Decision") -> str:
    if decision.outcome == "retry":
        return f"Retry: {decision.advice}"
    verdict = f"Match: {decision.subject}" if decision else "No match"
    if decision.distance is None:
        return f"{verdict}: nobody is enrolled"
    return f"{verdict} (distance {decision.distance:.3f}, threshold {decision.threshold:.3f})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(rows, header, disable_numparse=True)


def progress_bars() -> "Progress":
    """On standard error, so that they never mix with a result."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True))

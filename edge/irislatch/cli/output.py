"""Exit codes, and printing for people or for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from irislatch.core.errors import IrisError

if TYPE_CHECKING:
    from rich.progress import Progress

    from irislatch.core.decision import Decision

ERROR = 2
PARTLY = 3  # only some of the work could be done
EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}


def report(as_json: bool, data: object, text: str) -> None:
    """`data` may hold dataclasses."""
    typer.echo(json.dumps(data, allow_nan=False, default=vars) if as_json else text)


def describe(decision: "Decision") -> str:
    if decision.outcome == "retry":
        return f"Retry: {decision.advice}"
    text = f"Match: {decision.subject}" if decision else "No match"
    if decision.distance is None:
        return f"{text}: {decision.reason or 'nobody is enrolled'}"
    text += f" (distance {decision.distance:.3f}, threshold {decision.threshold:.3f})"
    if decision.missing_eye:
        text += f"; the {decision.missing_eye} eye was not usable"
    return text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def confirm(question: str, yes: bool, otherwise: str) -> None:
    if yes:
        return
    try:
        typer.confirm(question, abort=True, err=True)
    except typer.Abort:
        raise IrisError(f"{otherwise}: confirm, or pass --yes") from None


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    return tabulate(rows, header, disable_numparse=True)


def progress_bars() -> "Progress":
    """On standard error, so that they never mix with a result."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True))

"""Commands that use the store."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import irislatch
from irislatch.cli.output import EXIT_CODES, AsJson, describe, report, table
from irislatch.decision import DEFAULT_FMR, Decision
from irislatch.errors import CaptureRejected, IrisError

DEFAULT_STORE = Path("irislatch.db")

StorePath = Annotated[
    Path, typer.Option(metavar="FILE", envvar="IRISLATCH_STORE", help="The enrollment store.")
]
SubjectId = Annotated[str, typer.Argument(help="The person's ID.")]
Probe = Annotated[Path, typer.Argument(help="A near-infrared picture of one eye.")]
Fmr = Annotated[float, typer.Option(help="A stranger's chance of passing one verification.")]


def enroll(
    subject: SubjectId,
    images: Annotated[list[Path], typer.Argument(help="Pictures of the same eye.")],
    eye: Annotated[
        str | None, typer.Option(metavar="left|right", help="As the subject would say.")
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add templates to an eye that is already enrolled.")
    ] = False,
    bundle: Annotated[
        str | None, typer.Option(metavar="NAME|FOLDER", help="The networks for a new store.")
    ] = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Enroll one eye. Exit 0 enrolled, 2 error, 3 retry."""
    try:
        with irislatch.Verifier(store, bundle=bundle) as verifier:
            done = verifier.enroll(subject, images, eye, add=add)
    except CaptureRejected as rejected:
        retry = asdict(Decision.retry(rejected.reason, subject)) | {"image": rejected.source}
        report(as_json, retry, f"Retry: {rejected} Nothing was stored.")
        raise typer.Exit(EXIT_CODES["retry"]) from None
    who = done.subject if done.eye == "unknown" else f"{done.subject}, {done.eye} eye"
    text = f"Enrolled {who}: {_templates(done.added)}" if done.added else f"Already enrolled: {who}"
    if not done.added and not add:
        text += ". Nothing was stored; --add keeps further templates."
    report(as_json, {"outcome": "enrolled", **asdict(done)}, text)


def verify(
    subject: SubjectId,
    image: Probe,
    fmr: Fmr = DEFAULT_FMR,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Check a claimed ID. Exit 0 match, 1 no match, 2 error, 3 retry."""
    with irislatch.Verifier(store, fmr=fmr) as verifier:
        _conclude(verifier.verify(subject, image), as_json)


def identify(
    image: Probe, fmr: Fmr = DEFAULT_FMR, store: StorePath = DEFAULT_STORE, as_json: AsJson = False
) -> None:
    """Find whose eye this is. Exits as verify does."""
    if not store.expanduser().exists():  # a mistyped path must not pass for "no match"
        raise IrisError(f"There is no store at {store}: enroll someone first")
    with irislatch.Verifier(store, fmr=fmr) as verifier:
        _conclude(verifier.identify(image), as_json)


def subjects(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """List who is enrolled."""
    with irislatch.Verifier(store) as verifier:
        enrolled = verifier.subjects()
    if as_json or not enrolled:
        return report(as_json, [vars(each) for each in enrolled], f"Nobody is enrolled in {store}")
    rows = [(one.subject, ", ".join(one.eyes), one.templates, one.enrolled_at) for one in enrolled]
    return typer.echo(table(["Subject", "Eyes", "Templates", "Enrolled"], rows))


def erase(
    subject: SubjectId,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Remove a subject and all their templates."""
    try:
        yes = yes or typer.confirm(f"Erase {subject!r} from {store}?", abort=True, err=True)
    except typer.Abort:
        raise IrisError("Nothing was erased: confirm, or pass --yes") from None
    with irislatch.Verifier(store) as verifier:
        erased = verifier.erase(subject)
    data = {"outcome": "erased", "subject": subject, "templates": erased}
    report(as_json, data, f"Erased {subject}: {_templates(erased)}")


def _conclude(decision: Decision, as_json: bool) -> None:
    report(as_json, asdict(decision), describe(decision))
    raise typer.Exit(EXIT_CODES[decision.outcome])


def _templates(count: int) -> str:
    return f"{count} template{'s' * (count != 1)}"

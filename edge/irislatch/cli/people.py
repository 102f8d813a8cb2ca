"""Commands that look after enrolled people."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.options import AsJson, ConsentNotice, Expires, Purpose, StorePath, SubjectId, Yes
from irislatch.cli.output import confirm, counted, report, table
from irislatch.cli.setup import open_store
from irislatch.core.files import whole_file
from irislatch.core.subject import Subject, consent_to, normalize


def subjects(store: StorePath = None, as_json: AsJson = False) -> None:
    """List who is enrolled."""
    with open_store(store) as verifier:
        enrolled = verifier.subjects()
    if as_json or not enrolled:
        nobody = f"Nobody is enrolled in {verifier.store.path}"
        nobody += "" if verifier.store.exists() else ", which does not exist"
        return report(as_json, enrolled, nobody)
    rows = [
        (one.subject, ", ".join(one.eyes), one.templates, one.enrolled_at, one.expires_at)
        for one in enrolled
    ]
    return typer.echo(table(["Subject", "Eyes", "Templates", "Enrolled", "Expires"], rows))


def show(
    subject: SubjectId,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write all their data, templates too.")
    ] = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Show one subject, or export their data for them."""
    with open_store(store) as verifier:
        found = verifier.subject(subject)
        if export:
            with whole_file(export, replace=False) as file:
                file.write(json.dumps(verifier.admin.subject_data(subject), indent=2).encode())
    _print(found, as_json)


def amend(
    subject: SubjectId,
    consent: ConsentNotice = None,
    purpose: Purpose = None,
    expires: Expires = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Change a subject's consent record or expiry."""
    with open_store(store) as verifier:
        found = verifier.admin.amend(subject, consent=consent_to(consent, purpose), expires=expires)
    _print(found, as_json)


def unlock(subject: SubjectId, store: StorePath = None, as_json: AsJson = False) -> None:
    """End the delay that failed attempts brought on."""
    with open_store(store) as verifier:
        verifier.admin.unlock(subject)
    report(as_json, {"outcome": "unlocked", "subject": normalize(subject)}, f"Unlocked {subject}")


def erase(
    subject: SubjectId, yes: Yes = False, store: StorePath = None, as_json: AsJson = False
) -> None:
    """Remove a person for good, here and at every kiosk that hears of it."""
    with open_store(store) as verifier:
        subject = verifier.admin.require_known(subject)
        confirm(f"Erase {subject!r} from {verifier.store.path}?", yes, "Nothing was erased")
        erased = verifier.erase(subject)
    data = {"outcome": "erased", "subject": subject, "templates": erased}
    report(as_json, data, f"Erased {subject}: {counted(erased, 'template')}")


def drop(
    subject: SubjectId,
    eye: Annotated[
        str | None, typer.Option(metavar="left|right|unknown", help="Only this eye.")
    ] = None,
    yes: Yes = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Give up this store's side of a conflict. Unlike erase, it spares the other side."""
    with open_store(store) as verifier:
        subject = verifier.admin.require_droppable(subject, eye)
        what = f"the {eye} eye" if eye else "the enrollment"
        where = f"from {verifier.store.path}, and from every kiosk that got it by a sync"
        confirm(f"Drop {what} of {subject!r} for good, {where}?", yes, "Nothing was dropped")
        dropped = verifier.admin.drop(subject, eye)
    data = {"outcome": "dropped", "subject": subject, "templates": dropped}
    report(as_json, data, f"Dropped {what} of {subject}: {counted(dropped, 'template')}")


def audit(
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for all of it.")
    ] = None,
    last: Annotated[int, typer.Option(min=1, max=10**9, help="How many entries to print.")] = 50,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Print or export the audit log, newest first."""
    from irislatch.store.audit import as_csv

    with open_store(store) as verifier:
        verifier.store.require_exists()
        entries = verifier.admin.audit(limit=None if csv else last)
    if csv:
        with whole_file(csv, replace=False) as file:
            file.write(as_csv(entries).encode("utf-8-sig"))
        return report(as_json, {"file": str(csv), "entries": len(entries)}, f"Wrote {csv}")
    if as_json:
        return report(as_json, entries, "")
    rows = [list(vars(entry).values())[1:] for entry in entries]
    return typer.echo(table(["Time", "Actor", "Event", "Subject", "Outcome", "Detail"], rows))


def _print(found: Subject, as_json: bool) -> None:
    data = asdict(found)
    text = data | {"eyes": ", ".join(found.eyes)}
    if isinstance(data["consent"], dict):
        text["consent"] = "; ".join(filter(None, data["consent"].values()))
    rows = [(name.replace("_", " "), value) for name, value in text.items()]
    report(as_json, data, table([], rows))

"""Commands that copy, move and tend a store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irislatch.cli.options import AsJson, BundleName, StorePath, Yes
from irislatch.cli.output import PARTLY, confirm, counted, report
from irislatch.cli.setup import load_settings, open_store, open_verifier
from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file

if TYPE_CHECKING:
    from irislatch.identity.merge.report import MergeReport

store_commands = typer.Typer(help="Back up, move and tend the store.", no_args_is_help=True)
File = Annotated[Path, typer.Argument()]
SiteKey = Annotated[Path | None, typer.Option(metavar="FILE", help="From `store site-key`.")]
Days = Annotated[int | None, typer.Option(metavar="DAYS")]


@store_commands.command()
def backup(file: File, store: StorePath = None, as_json: AsJson = False) -> None:
    """Copy the store to a new file, even while it is in use. Exit 3 if some of it is damaged."""
    with open_store(store) as verifier:
        damage = verifier.admin.backup(file)
    key = verifier.store.key_file
    text = f"Wrote {file}. It opens only with {key}: keep a copy of that, apart from the backup."
    if damage:
        text += f"\nDamaged, in it and in the store: {', '.join(damage)}. Keep your older backups."
    report(as_json, {"file": str(file), "key_file": str(key), "damaged": damage}, text)
    raise typer.Exit(PARTLY if damage else 0)


@store_commands.command()
def restore(
    file: File,
    key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The backup's key, if not the store's.")
    ] = None,
    yes: Yes = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Bring back enrollments from a backup. Erasures, keys and lock-outs stay as they are."""
    from irislatch.store.backup import EMPTY_DEVICE

    with open_store(store) as verifier:
        if verifier.admin.is_empty():
            typer.echo(f"Warning: {EMPTY_DEVICE}.", err=True)
            confirm("Restore anyway?", yes, "Nothing was restored")
        _conclude(verifier.admin.restore(file, key_file=key_file, onto_empty=True), as_json)


@store_commands.command()
def site_key(
    file: File,
    replace: Annotated[
        bool, typer.Option("--replace", help="Change the site key in this file.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the key under which a site's kiosks exchange enrollments."""
    from irislatch.store.key import Key

    if replace:
        Key.load(file)  # nothing but a key is overwritten, and a mistyped name is no new one
        lies_beside_a_store = file.suffix == ".key" and file.with_suffix("").is_file()
        if lies_beside_a_store or file.resolve() == _own_key_file():
            raise IrisError(f"{file} seems to be a store's key; `store rekey` changes that")
    Key.create(file, replace=replace)
    text = f"Wrote {file}. Copy it to each kiosk, and keep it secret."
    report(as_json, {"file": str(file)}, text)


@store_commands.command()
def rekey(store: StorePath = None, as_json: AsJson = False) -> None:
    """Change the store's key, so that the old one opens neither it nor later backups."""
    with open_store(store) as verifier:
        verifier.admin.rekey()
    key = verifier.store.key_file
    text = f"Changed {key}. Keep a new copy of it: your old copy opens only the older backups."
    report(as_json, {"key_file": str(key)}, text)


@store_commands.command()
def export(
    file: File,
    since: Annotated[int, typer.Option(min=0, help="An earlier export's revision.")] = 0,
    site_key: SiteKey = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Write enrollments and erasures to a new file, for another kiosk. Exit 3 for damage."""
    settings = load_settings(store=store, site_key=site_key)
    with open_verifier(settings) as verifier, whole_file(file, replace=False) as opened:
        revision = verifier.admin.export_changes(opened, settings.required_site_key(), since)
        damage = verifier.admin.damage(since)
    text = f"Wrote {file}. For only what changes after it, pass --since {revision}."
    if damage:
        text += (
            f"\nDamaged, so left out with any change to it: {', '.join(damage)}. Mend it with a"
            " restore or an import, and export again."
        )
    report(as_json, {"file": str(file), "revision": revision, "damaged": damage}, text)
    raise typer.Exit(PARTLY if damage else 0)


@store_commands.command("import")
def import_(
    file: File, site_key: SiteKey = None, store: StorePath = None, as_json: AsJson = False
) -> None:
    """Take in another kiosk's export. Exit 3 if there are conflicts."""
    settings = load_settings(store=store, site_key=site_key)
    with open_verifier(settings) as verifier, file.open("rb") as opened:
        _conclude(verifier.admin.import_changes(opened, settings.required_site_key()), as_json)


@store_commands.command()
def sync(
    kiosks: Annotated[Path, typer.Argument(help="A TOML file that lists the kiosks.")],
    site_key: SiteKey = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Keep this store and a list of kiosks in step. Exit 2 if one failed, 3 for conflicts."""
    from irislatch.service.sync import read_kiosks, sync

    settings = load_settings(store=store, site_key=site_key)
    with open_verifier(settings) as verifier:
        results = sync(verifier, settings.required_site_key(), read_kiosks(kiosks))
    report(as_json, {"kiosks": results}, "\n".join(map(str, results)))
    if failed := [each.url for each in results if each.error]:
        raise IrisError(f"Not in step: {', '.join(failed)}")
    raise typer.Exit(PARTLY if any(each.has_conflicts for each in results) else 0)


@store_commands.command()
def purge(
    trust_clock: Annotated[
        bool,
        typer.Option("--trust-clock", help="The clock is right, though it seems to have jumped."),
    ] = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Purge those whose expiry and grace period have passed. Every write does this too."""
    with open_store(store) as verifier:
        count = verifier.admin.purge(trust_clock=trust_clock)
    report(as_json, {"purged": count}, f"Purged {counted(count, 'subject')}")


@store_commands.command()
def retention(
    audit: Days = None, grace: Days = None, store: StorePath = None, as_json: AsJson = False
) -> None:
    """Show or set how long the audit log and expired subjects are kept."""
    with open_store(store) as verifier:
        kept = verifier.admin.retention(audit, grace)
    text = f"Audit entries are kept {kept.audit_days} days, and expired subjects {kept.grace_days}."
    report(as_json, kept._asdict(), text)


@store_commands.command()
def upgrade(bundle: BundleName = None, store: StorePath = None, as_json: AsJson = False) -> None:
    """Start moving to new weights: each strong match adds a template in the new code."""
    with open_store(store) as verifier:
        before = verifier.admin.thresholds.stored()
        code_id = verifier.admin.upgrade(bundle or "default")
        after, store = verifier.admin.thresholds.stored()[code_id], verifier.store.path
    typer.echo(f"New enrollments use code {code_id}", err=True)
    old, new = (each.threshold(DEFAULT_FMR) for each in (before.get(code_id, after), after))
    if new < old:
        typer.echo(
            f"Warning: the bundle tightened the default threshold from {old:.4f} to {new:.4f}, so"
            f" owners fail more often. To go back: irislatch calibrate --undo --store {store}",
            err=True,
        )
    left(store=store, as_json=as_json)


@store_commands.command()
def left(
    drop_old: Annotated[
        bool, typer.Option("--drop-old", help="Drop the old templates of eyes that have moved.")
    ] = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """List who has not yet moved to the new weights."""
    with open_store(store) as verifier:
        verifier.store.require_exists()
        dropped = verifier.admin.finish_upgrade() if drop_old else 0
        waiting = verifier.admin.left_behind()
    lines = [*waiting, f"{counted(len(waiting), 'subject')} left to move"]
    if drop_old:
        lines.append(f"Dropped {counted(dropped, 'old template')}")
    report(as_json, {"left": waiting, "dropped": dropped}, "\n".join(lines))


def _own_key_file() -> Path | None:
    key_file = load_settings().key_file
    return key_file.resolve() if key_file else None


def _conclude(merged: "MergeReport", as_json: bool) -> None:
    report(as_json, merged, str(merged))
    is_partial = merged.conflicts or merged.damaged or merged.missing_since is not None
    raise typer.Exit(PARTLY if is_partial else 0)

"""The command that changes thresholds. It shows what it would do, and then asks."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from irislatch.cli.options import AsJson, BundleName, Split, Yes
from irislatch.cli.output import confirm, progress_bars, report, table
from irislatch.cli.setup import load_settings, open_encoder, open_verifier
from irislatch.core.decision import DEFAULT_FMR
from irislatch.core.errors import IrisError

if TYPE_CHECKING:
    from irislatch.core.calibration import Calibration
    from irislatch.datasets.manifest import Sample
    from irislatch.encoding.encoder import Encoder
    from irislatch.evaluation.accuracy.scores import Scores

SHOWN_RATES = 1e-3, 1e-4, 1e-5, DEFAULT_FMR, 1e-9
UNCHANGED = "Nothing was changed"


class Change(NamedTuple):
    before: "Calibration"
    after: "Calibration"
    scores: "Scores | None" = None  # of the set that it was fitted to
    notes: tuple[str, ...] = ()


def calibrate(
    images: Annotated[
        Path | None, typer.Argument(help="A manifest, or a folder of subject/eye/image.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the calibrated bundle goes.")
    ] = Path("calibrated-bundle"),
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Calibrate this store's bundle, in place.")
    ] = None,
    undo: Annotated[
        bool,
        typer.Option("--undo", help="Go back to the store's last thresholds, or to --bundle's."),
    ] = False,
    bundle: BundleName = None,
    split: Split = "train",
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Fit the thresholds to your own camera. Stored templates stay valid."""
    from irislatch.datasets.folders import read_samples
    from irislatch.datasets.manifest import live_only

    if (undo and images) or (not undo and not images):
        raise IrisError("Give either the images to calibrate on, or --undo")
    if not images:
        _undo(store, bundle, yes, as_json)
        return
    samples = live_only(read_samples(images, split))
    if store:
        _calibrate_store(samples, store, bundle, yes, as_json)
    else:
        _calibrate_bundle(samples, out, bundle, yes, as_json)


def _calibrate_store(
    samples: "list[Sample]", store: Path, bundle: str | None, yes: bool, as_json: bool
) -> None:
    with open_verifier(load_settings(store=store, bundle=bundle)) as verifier:
        verifier.store.require_exists()
        encoder = verifier.encoder
        thresholds = verifier.admin.thresholds
        fitted = _fit(encoder, samples)
        change = _noting_stricter(fitted, thresholds.in_effect(encoder.code_id, fitted.after))
        _show(change, as_json)
        confirm(f"Use these thresholds in {store}?", yes, UNCHANGED)
        thresholds.set(encoder.code_id, fitted.after)
    done = f"{store} now uses these. To go back: irislatch calibrate --undo --store {store}"
    report(as_json, _to_json(change, store), done)


def _calibrate_bundle(
    samples: "list[Sample]", out: Path, bundle: str | None, yes: bool, as_json: bool
) -> None:
    from irislatch.inference.bundle import bundle_folder

    with open_encoder(bundle) as encoder:
        change = _fit(encoder, samples)
    _show(change, as_json)
    in_use = (bundle_folder(name) for name in (bundle, load_settings().bundle) if name)
    if any(folder.resolve() == out.resolve() for folder in in_use):
        confirm(f"Replace the thresholds of {out}? No copy of them is kept.", yes, UNCHANGED)
    encoder.bundle.with_calibration(change.after).save(out)
    report(as_json, _to_json(change, out), f"Wrote {out}. To change a store, pass --store.")


def _undo(store: Path | None, bundle: str | None, yes: bool, as_json: bool) -> None:
    settings = load_settings(store=store)
    with open_verifier(settings) as verifier:
        thresholds = verifier.admin.thresholds
        code_id, earlier = thresholds.way_back(bundle)
        stored = thresholds.stored()[code_id]
        if earlier == stored:
            raise IrisError(f"Nothing to undo: {settings.store} has its bundle's own thresholds")
        change = _noting_stricter(Change(stored, earlier), thresholds.in_effect(code_id, earlier))
        _show(change, as_json)
        confirm(f"Go back to these thresholds in {settings.store}?", yes, UNCHANGED)
        thresholds.go_back_to(code_id, earlier)
    report(as_json, _to_json(change, settings.store), f"{settings.store} now uses these.")


def _fit(encoder: "Encoder", samples: "list[Sample]") -> Change:
    from irislatch.evaluation.accuracy.evaluate import score_set
    from irislatch.evaluation.accuracy.site_calibration import calibrate_site, is_large_enough

    with progress_bars() as progress:
        scores = score_set(encoder, samples, progress)
    before = encoder.bundle.manifest.calibration
    after = calibrate_site(scores, before)
    notes = []
    if not is_large_enough(scores):
        notes.append(
            "Strangers in this set match more often than the thresholds allow. It is too small"
            " for a fit, so they are only tightened until that stops, and other strangers may"
            " still pass. Check the camera, and calibrate on more people."
        )
    if _is_stricter(before, after) and any(sample.split != "test" for sample in samples):
        notes.append(
            "This loosens thresholds, which is safe only if the bundle was not trained on these"
            " people. If it was, use others, as with --split test."
        )
    return Change(before, after, scores, tuple(notes))


def _noting_stricter(change: Change, in_effect: "Calibration") -> Change:
    """The table shows what the store will hold, which outlasts any setting."""
    if not _is_stricter(in_effect, change.after):
        return change
    note = (
        "The bundle that the `bundle` setting or option names has stricter ones, which hold for as"
        f" long as it is named: {in_effect.threshold(DEFAULT_FMR):.4f} at the default rate."
    )
    return change._replace(notes=(*change.notes, note))


def _is_stricter(calibration: "Calibration", other: "Calibration") -> bool:
    """At any of the rates shown, by enough to show."""
    return any(other.threshold(rate) - calibration.threshold(rate) > 5e-5 for rate in SHOWN_RATES)


def _show(change: Change, as_json: bool) -> None:
    """Under --json it goes beside the question, and standard output keeps to the result."""
    from irislatch.evaluation.accuracy.site_calibration import Cost

    header = ["FMR", "Before", "After", ""]
    rows = []
    scores = change.scores
    for rate in SHOWN_RATES:
        before = change.before.threshold(rate)
        after = change.after.threshold(rate)
        row = [
            f"{rate:g} (default)" if rate == DEFAULT_FMR else f"{rate:g}",
            f"{before:.4f}",
            f"{after:.4f}",
            "measured" if rate >= change.after.measured_down_to else "extrapolated",
        ]
        if scores:
            old = Cost.of(scores, before)
            new = Cost.of(scores, after)
            row.append(f"{old.fnmr:.2%} -> {new.fnmr:.2%}")
            row.append(f"{old.false_matches:,} -> {new.false_matches:,}")
        rows.append(row)
    if scores:
        header.append(f"Owners fail\n({len(scores.genuine):,} pairs)")
        header.append(f"Strangers match\n({scores.impostor_pairs:,} pairs)")
    typer.echo("\n\n".join([table(header, rows), *change.notes]) + "\n", err=as_json)


def _to_json(change: Change, written: Path) -> dict[str, object]:
    from irislatch.evaluation.accuracy.site_calibration import Cost

    before = {f"{rate:g}": change.before.threshold(rate) for rate in SHOWN_RATES}
    after = {f"{rate:g}": change.after.threshold(rate) for rate in SHOWN_RATES}
    data: dict[str, object] = {
        "written": str(written),
        "thresholds": after,
        "thresholds_before": before,
        "measured_down_to": change.after.measured_down_to,
        "notes": change.notes,
    }
    scores = change.scores
    if scores:
        data["cost"] = {
            "before": {rate: asdict(Cost.of(scores, each)) for rate, each in before.items()},
            "after": {rate: asdict(Cost.of(scores, each)) for rate, each in after.items()},
        }
    return data

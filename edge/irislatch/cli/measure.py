"""Commands that measure a bundle."""

from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.options import (
    AsJson,
    BundleName,
    Html,
    LabeledImages,
    Scheduler,
    Split,
    SubjectColumn,
)
from irislatch.cli.output import progress_bars, report, table
from irislatch.cli.setup import load_settings, open_encoder, open_store
from irislatch.decision import DEFAULT_FMR
from irislatch.errors import IrisError

SHOWN_RATES = 1e-3, 1e-4, 1e-5, DEFAULT_FMR, 1e-9


def evaluate(
    images: LabeledImages,
    html: Html = None,
    bundle: BundleName = None,
    split: Split = "test",
    subject_column: SubjectColumn = "subject",
    no_mask: Annotated[bool, typer.Option("--no-mask", help="Switch MaskNet off.")] = False,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Measure error rates on your own labeled images."""
    from irislatch.bench.accuracy.evaluate import evaluate
    from irislatch.bench.accuracy.mask_error import EncoderWithoutMaskNet
    from irislatch.folders import read_samples
    from irislatch.parallel import spread_over

    samples = read_samples(images, split, subject_column)
    name = load_settings(bundle=bundle).bundle
    with EncoderWithoutMaskNet(name or "default") if no_mask else open_encoder(bundle) as encoder:
        with spread_over(scheduler) as spread, progress_bars() as progress:
            found = evaluate(encoder, samples, progress, spread)
        lines = [table([images.name, "(95% interval)"], found.rows())]
        if found.label_errors:
            lines += [
                "\nLikely label errors:",
                *(f"  {each.message}" for each in found.label_errors),
            ]
        report(as_json, found.to_json(), "\n".join(lines))
        if html:
            from irislatch.bench.reports.evaluation import write_report

            write_report(html, images.name, found, encoder)


def calibrate(
    images: LabeledImages,
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the calibrated bundle goes.")
    ] = Path("calibrated-bundle"),
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Calibrate this store's bundle, in place.")
    ] = None,
    bundle: BundleName = None,
    split: Split = "train",
    as_json: AsJson = False,
) -> None:
    """Fit the thresholds to your own camera. Stored templates stay valid."""
    from irislatch.bench.accuracy.calibrate import calibrate_site
    from irislatch.bench.accuracy.evaluate import score_set
    from irislatch.bench.accuracy.label_errors import SUSPECT_FMR, likely_label_errors
    from irislatch.folders import read_samples

    samples = read_samples(images, split)
    with open_store(store) as verifier, progress_bars() as progress:
        if store:
            verifier.store.require_exists()
        encoder = verifier.encoder if store else open_encoder(bundle)
        scores = score_set(encoder, samples, progress)
        old = encoder.bundle.manifest.calibration
        if suspects := likely_label_errors(scores, encoder.threshold(SUSPECT_FMR)):
            raise IrisError(
                f"Correct the labels first, as they would spoil the fit: {suspects[0].message}."
                f" `irislatch evaluate` lists all {len(suspects)}"
            )
        new = calibrate_site(scores, old)
        if store:
            verifier.admin.recalibrate(encoder.code_id, new)
        else:
            encoder.bundle.with_calibration(new).save(out)
    rows = [
        (
            f"{rate:g}",
            f"{old.threshold(rate):.4f}",
            f"{new.threshold(rate):.4f}",
            "measured" if rate >= new.measured_down_to else "extrapolated",
        )
        for rate in SHOWN_RATES
    ]
    data = {
        "written": str(store or out),
        "thresholds": {f"{rate:g}": new.threshold(rate) for rate in SHOWN_RATES},
        "measured_down_to": new.measured_down_to,
    }
    done = f"{store} now uses these." if store else f"Wrote {out}. To change a store, pass --store."
    report(as_json, data, f"{table(['FMR', 'Before', 'After', ''], rows)}\n\n{done}")


def compare_methods(
    manifest: Annotated[Path, typer.Argument(help="A manifest with train and test rows.")],
    subject_column: SubjectColumn = "subject",
    tuning_eyes: Annotated[int, typer.Option(min=2, help="Training eyes to tune on.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Print the UniNet paper's table: classic codes against the networks."""
    from irislatch.bench.accuracy.comparison import compare_methods
    from irislatch.manifest import read_manifest

    train, test = (
        read_manifest(manifest, split, subject_column=subject_column) for split in ("train", "test")
    )
    if train == test:
        raise IrisError(f"{manifest} needs a split column, so that tuning never sees test images")
    with progress_bars() as progress:
        results = list(compare_methods(train, test, tuning_eyes, progress))

    header = ["Method", "FRR at 0.1% FAR / EER", "d-prime", "Published on IITD", "Setting"]
    rows = [row.cells() for row in results]
    report(as_json, {"results": results}, table(header, rows))


def bench(
    only: Annotated[
        str, typer.Option(help="Of these, and scale.")
    ] = "encode,match,store,command,service,camera,batch",
    large: Annotated[int, typer.Option(min=1, help="Templates in the large gallery.")] = 100_000,
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each row.")] = 1,
    bundle: BundleName = None,
    as_json: AsJson = False,
) -> None:
    """Time each feature through each interface on this machine."""
    from irislatch.bench.speed.parts import measure_speed
    from irislatch.bench.speed.timing import HEADER

    parts = only.replace(" ", "").split(",")
    with open_encoder(bundle) as encoder, progress_bars() as progress:
        timings = list(measure_speed(encoder, parts, large, seconds, progress))
    text = table([encoder.backend, *HEADER], [each.row() for each in timings])
    report(as_json, {"backend": encoder.backend, "results": timings}, text)

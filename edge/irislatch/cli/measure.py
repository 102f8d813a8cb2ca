"""Commands that measure a bundle."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import irislatch
from irislatch.cli.output import AsJson, progress_bars, report, table

BundleFolder = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="A bundle other than the shipped one.")
]


def evaluate(
    manifest: Annotated[Path, typer.Argument(help="A CSV file of labeled images.")],
    bundle: BundleFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure error rates on a manifest's test rows."""
    from irislatch.bench.accuracy import measure_accuracy
    from irislatch.bench.scores import score_all_pairs
    from irislatch.manifest import read_manifest

    encoder, samples = irislatch.Encoder(bundle), read_manifest(manifest, "test")
    with progress_bars() as progress:
        scores = score_all_pairs(encoder, samples, progress)
    found = measure_accuracy(scores, encoder.threshold())

    def percent(rate: float | None) -> str:
        return "too few pairs" if rate is None else f"{rate:.2%}"

    rows = [
        ("Images", f"{found.images:,}"),
        *((f"Refused: {reason}", count) for reason, count in found.refusals.items()),
        ("Genuine pairs", f"{found.genuine_pairs:,}"),
        ("Impostor pairs", f"{found.impostor_pairs:,}"),
        ("EER", percent(found.eer)),
        *((f"FNMR at FMR {fmr}", percent(fnmr)) for fmr, fnmr in found.fnmr_at_fmr.items()),
        ("FNMR at the default threshold", percent(found.fnmr_at_default)),
        ("False matches at the default threshold", found.false_matches_at_default),
    ]
    report(as_json, asdict(found), table([manifest.name, ""], rows))


def bench(
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each row.")] = 2,
    bundle: BundleFolder = None,
    as_json: AsJson = False,
) -> None:
    """Time encoding, matching and the commands on this machine."""
    from irislatch.bench.speed import measure_speed

    with progress_bars() as progress:
        measured = measure_speed(irislatch.Encoder(bundle), seconds)
        timings = list(progress.track(measured, description="time"))
    rows = [(each.what, f"{each.milliseconds:.3f}", f"{each.per_second:,.1f}") for each in timings]
    data = {"results": [asdict(each) for each in timings]}
    report(as_json, data, table(["One core", "Median ms", "Per second"], rows))

"""Commands that measure a bundle."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import irislatch
from irislatch.cli.output import AsJson, progress_bars, report, table
from irislatch.errors import IrisError

BundleName = Annotated[
    str, typer.Option(metavar="NAME|FOLDER", help="default, paper, paper-iitd or a folder.")
]
SubjectColumn = Annotated[str, typer.Option(help="The manifest's column that names the person.")]


def evaluate(
    images: Annotated[Path, typer.Argument(help="A manifest, or a folder of subject/eye/image.")],
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a report, with pictures of eyes."),
    ] = None,
    bundle: BundleName = "default",
    split: Annotated[str, typer.Option(metavar="test|train|all", help="Which rows.")] = "test",
    subject_column: SubjectColumn = "subject",
    no_mask: Annotated[bool, typer.Option("--no-mask", help="Switch MaskNet off.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure error rates on your own labeled images."""
    from irislatch.bench.evaluate import evaluate
    from irislatch.bench.folders import read_folder
    from irislatch.bench.mask_error import EncoderWithoutMaskNet
    from irislatch.manifest import read_manifest

    if html and (html.is_dir() or not html.parent.is_dir()):
        raise IrisError(f"Cannot write {html}: name a file in a folder that exists")
    if images.is_dir():
        samples = read_folder(images)
    else:
        samples = read_manifest(images, split, subject_column=subject_column)
    encoder = EncoderWithoutMaskNet(bundle) if no_mask else irislatch.Encoder(bundle)
    with progress_bars() as progress:
        found = evaluate(encoder, samples, progress)
    lines = [table([images.name, "(95% interval)"], found.rows())]
    if found.label_errors:
        lines += ["\nLikely label errors:", *(f"  {error.message}" for error in found.label_errors)]
    report(as_json, found.to_json(), "\n".join(lines))
    if html:
        from irislatch.bench.report import write_report

        write_report(html, images.name, found, encoder)


def compare_methods(
    manifest: Annotated[Path, typer.Argument(help="A manifest with train and test rows.")],
    subject_column: SubjectColumn = "subject",
    tuning_eyes: Annotated[int, typer.Option(min=2, help="Training eyes to tune on.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Print the UniNet paper's table: classic codes against the networks."""
    from irislatch.bench.comparison import compare_methods
    from irislatch.manifest import read_manifest

    train, test = (
        read_manifest(manifest, split, subject_column=subject_column) for split in ("train", "test")
    )
    if train == test:
        raise IrisError(f"{manifest} needs a split column, so that tuning never sees test images")
    with progress_bars() as progress:
        results = list(compare_methods(train, test, tuning_eyes, progress))

    def rates(*values: float | None) -> str:
        return " / ".join("too few pairs" if rate is None else f"{rate:.2%}" for rate in values)

    header = ["Method", "FRR at 0.1% FAR / EER", "d-prime", "Published on IITD", "Setting"]
    rows = [
        (
            row.method,
            rates(row.frr, row.eer),
            row.d_prime and f"{row.d_prime:.1f}",
            rates(*row.published_on_iitd or ()),
            row.setting,
        )
        for row in results
    ]
    report(as_json, {"results": [asdict(row) for row in results]}, table(header, rows))


def bench(
    seconds: Annotated[float, typer.Option(min=0, help="How long to time each row.")] = 2,
    bundle: BundleName = "default",
    as_json: AsJson = False,
) -> None:
    """Time encoding, matching and the commands on this machine."""
    from irislatch.bench.speed import measure_speed, network_costs

    encoder = irislatch.Encoder(bundle)
    with progress_bars() as progress:
        costs = network_costs(encoder, seconds)
        timings = list(progress.track(measure_speed(encoder, seconds), description="time"))
    networks = [
        (c.network, f"{c.parameters:,}", f"{c.bytes:,}", f"{c.milliseconds:.2f}") for c in costs
    ]
    rows = [(each.what, f"{each.milliseconds:.3f}", f"{each.per_second:,.1f}") for each in timings]
    tables = (
        table(["Network", "Parameters", "Bytes", "Median ms"], networks),
        table(["One core", "Median ms", "Per second"], rows),
    )
    data = {"networks": list(map(asdict, costs)), "results": list(map(asdict, timings))}
    report(as_json, data, "\n\n".join(tables))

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
from irislatch.cli.setup import load_settings, open_encoder
from irislatch.core.errors import IrisError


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
    from irislatch.core.parallel import spread_over
    from irislatch.datasets.folders import read_samples
    from irislatch.datasets.manifest import live_only
    from irislatch.evaluation.accuracy.attack_errors import attack_errors
    from irislatch.evaluation.accuracy.evaluate import evaluate, has_pairs
    from irislatch.evaluation.accuracy.mask_error import EncoderWithoutMaskNet
    from irislatch.evaluation.accuracy.training_overlap import training_warning

    samples = read_samples(images, split, subject_column)
    live = live_only(samples)
    name = load_settings(bundle=bundle).bundle or "default"
    encoder = EncoderWithoutMaskNet(name) if no_mask else open_encoder(bundle)
    with encoder:
        with spread_over(scheduler) as spread, progress_bars() as progress:
            attacks = None if live == samples else attack_errors(encoder, samples, progress, spread)
            is_only_attacks = attacks and not has_pairs(live) and not html
            found = None if is_only_attacks else evaluate(encoder, live, progress, spread)
        rows = (found.rows() if found else []) + (attacks.rows() if attacks else [])
        lines = [table([images.name, "(95% interval)" if found else ""], rows)]
        warning = training_warning(samples)
        if warning:
            lines.append(f"\nWarning: {warning}")
        if found and found.label_errors:
            lines.append("\nLikely label errors:")
            lines += [f"  {each.message}" for each in found.label_errors]
        data = found.to_json() if found else {}
        data |= {"attacks": attacks and attacks.to_json(), "training_warning": warning}
        report(as_json, data, "\n".join(lines))
        if html and found:
            from irislatch.evaluation.reports.evaluation import write_report

            write_report(html, images.name, found, rows, encoder)


def compare_methods(
    manifest: Annotated[Path, typer.Argument(help="A manifest with train and test rows.")],
    subject_column: SubjectColumn = "subject",
    tuning_eyes: Annotated[int, typer.Option(min=2, help="Training eyes to tune on.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Print the UniNet paper's table: classic codes against the networks."""
    from irislatch.datasets.manifest import read_manifest
    from irislatch.evaluation.accuracy.comparison import compare_methods

    train = read_manifest(manifest, "train", subject_column=subject_column)
    test = read_manifest(manifest, "test", subject_column=subject_column)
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
    from irislatch.evaluation.speed.parts import measure_speed
    from irislatch.evaluation.speed.timing import HEADER

    parts = only.replace(" ", "").split(",")
    with open_encoder(bundle) as encoder, progress_bars() as progress:
        timings = list(measure_speed(encoder, parts, large, seconds, progress))
    text = table([encoder.backend, *HEADER], [each.row() for each in timings])
    report(as_json, {"backend": encoder.backend, "results": timings}, text)

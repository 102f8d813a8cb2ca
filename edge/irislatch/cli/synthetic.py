"""Commands that make synthetic codes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from irislatch.cli.options import (
    AsJson,
    BundleName,
    CodesFile,
    FitFile,
    Html,
    LabeledImages,
    Seed,
    Split,
)
from irislatch.cli.output import progress_bars, report, table
from irislatch.cli.setup import load_settings, open_encoder

if TYPE_CHECKING:
    from irislatch.core.settings import Settings

synth = typer.Typer(invoke_without_command=True)

Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="From `synth fit`. [default: the bundle's]")
]


def model_of(settings: "Settings") -> Path:
    from irislatch.inference.bundle import bundle_folder
    from irislatch.synthetic.calibrated_codes import MODEL_FILE

    return bundle_folder(settings.bundle or "default") / MODEL_FILE


@synth.callback()
def write(
    context: typer.Context,
    out: CodesFile = Path("codes.npy"),
    subjects: Annotated[int, typer.Option(min=1, help="How many eyes.")] = 10_000,
    samples: Annotated[int, typer.Option(min=1, help="Codes of each.")] = 5,
    first: Annotated[int, typer.Option(min=0, max=2**40, help="The first one's number.")] = 0,
    environment: Annotated[str, typer.Option(metavar="calibrated|A|B|C|D")] = "calibrated",
    model: Model = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Write synthetic codes to a file that NumPy opens."""
    if context.invoked_subcommand:
        return
    from irislatch.synthetic.population import population, write_codes

    codes = population(environment, model or model_of(load_settings()), seed)
    write_codes(out, codes, range(first, first + subjects), samples)
    data = {"file": str(out), "codes": subjects * samples, "shape": codes.format.shape}
    text = f"Wrote {subjects * samples:,} codes of {codes.format.bits} bits to {out}"
    report(as_json, data, text)


@synth.command()
def fit(
    images: LabeledImages,
    out: FitFile = Path("synthetic.json"),
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fit nothing: compare this model instead.")
    ] = None,
    split: Split = "train",
    bundle: BundleName = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Fit the calibrated generator to your own images, and show how well it agrees."""
    from irislatch.core.files import whole_file
    from irislatch.datasets.folders import read_samples
    from irislatch.evaluation.accuracy.evaluate import outcomes_of
    from irislatch.evaluation.accuracy.scores import score_pairs
    from irislatch.evaluation.stress import code_fit
    from irislatch.synthetic.calibrated_codes import CalibratedCodes, CodeModel

    model = CodeModel.load(check) if check else None
    samples = read_samples(images, split)
    with open_encoder(bundle) as encoder, progress_bars() as progress:
        outcomes = outcomes_of(encoder, samples, progress)
        real = score_pairs(samples, outcomes, progress)
        if not model:
            model = code_fit.fit_codes(real, outcomes, progress)
            with whole_file(out) as file:
                file.write(f"{model.model_dump_json()}\n".encode())
    synthetic = code_fit.simulate(CalibratedCodes(model, seed=1), code_fit.EYES)
    agreement = code_fit.agreement(real, synthetic)
    header = ["", "Real", "Synthetic"]
    rows = [
        (name.replace("_", " "), f"{of_real:.4g}", f"{of_synthetic:.4g}")
        for name, (of_real, of_synthetic) in agreement.items()
    ]
    saved = "" if check else f"\n\nWrote {out}"
    report(as_json, {"model": str(check or out), **agreement}, table(header, rows) + saved)
    if html:
        from irislatch.evaluation.reports.page import write_table_page
        from irislatch.evaluation.reports.plots import histograms

        plots = {"Distances": histograms(real, synthetic)}
        write_table_page(html, "Synthetic codes", header, rows, plots)

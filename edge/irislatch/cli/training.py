"""Commands that make a bundle. They need the `train` extra."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.options import AsJson, BundleName
from irislatch.cli.output import PARTLY, progress_bars, report, table
from irislatch.core.errors import IrisError, require_extra

DEFAULT_RUN = Path("runs/default")


def train(
    manifests: Annotated[list[Path], typer.Argument(help="CSV files, one for each camera.")],
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The run's folder. A run found there resumes.")
    ] = DEFAULT_RUN,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="default|retrain|site|paper|fine-tune|fine-tune-all|quick",
            help="What to train. [default: default, or fine-tune with --from]",
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="BUNDLE", help="A shipped bundle's name, or a folder."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the weights and the batches.")] = 0,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where to train.")] = "auto",
    workers: Annotated[int, typer.Option(min=0, help="Processes that prepare batches.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Train a bundle's networks, or fine-tune them."""
    require_extra("train", "torch", "onnx")
    from irislatch_trainer.recipes import RECIPES
    from irislatch_trainer.train import train as run_training

    recipe = recipe or ("fine-tune" if base else "default")
    if recipe not in RECIPES:
        raise IrisError(f"The recipe must be one of {', '.join(RECIPES)}, not {recipe!r}")
    if base and RECIPES[recipe].from_nothing:
        raise IrisError(f"The {recipe} recipe trains from nothing; leave out --from or --recipe")
    with progress_bars() as bars:
        run_training(
            manifests,
            out,
            RECIPES[recipe],
            bars,
            base=base or "default",
            seed=seed,
            device=device,
            workers=workers,
        )
    report(as_json, {"run": str(out)}, f"Trained. Next: irislatch export {out}")


def export(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")] = DEFAULT_RUN,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to write. [default: RUN/bundle]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a run as a checked and calibrated ONNX bundle."""
    require_extra("train", "torch", "onnx")
    from irislatch_deploy.export import export_bundle

    out = out or run / "bundle"
    with progress_bars() as bars:
        bundle, error = export_bundle(run, out, bars)
    code = bundle.manifest.code.id
    report(
        as_json,
        {"bundle": str(out), "code_id": code, "largest_error": error},
        f"Wrote code {code} to {out}. ONNX Runtime agrees with torch to {error:.1e}.",
    )


def quantize(
    manifests: Annotated[list[Path], typer.Argument(help="CSV files, one for each camera.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the new bundle goes.")],
    precision: Annotated[str, typer.Option(help="Of fp16,int8,uint8.")] = "fp16,int8,uint8",
    bundle: BundleName = None,
    as_json: AsJson = False,
) -> None:
    """Add 16-bit and 8-bit graphs to a bundle, if they make no more errors. Exit 3 if one does."""
    require_extra("train", "onnx")
    from irislatch.inference.bundle import Bundle
    from irislatch_deploy.precision import add_precisions

    names = precision.replace(" ", "").split(",")
    with progress_bars() as bars:
        lighter, trials = add_precisions(Bundle.load(bundle or "default"), names, manifests, bars)
    lighter.save(out)
    results = [asdict(trial) | {"passes": trial.passes} for trial in trials]
    header = [name.replace("_", " ") for name in results[0]]
    rows = [list(each.values()) for each in results]
    text = f"{table(header, rows)}\n\nWrote {out}, with what passed."
    report(as_json, {"bundle": str(out), "results": results}, text)
    raise typer.Exit(0 if all(trial.passes for trial in trials) else PARTLY)

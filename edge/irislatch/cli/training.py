"""Commands that make a bundle. They need the `train` extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli.output import AsJson, progress_bars, report
from irislatch.errors import IrisError

DEFAULT_RUN = Path("runs/default")


def train(
    manifests: Annotated[list[Path], typer.Argument(help="CSV files, one for each camera.")],
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The run's folder. A run found there resumes.")
    ] = DEFAULT_RUN,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="default|paper|fine-tune|fine-tune-all|quick",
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
    """Train the locator, MaskNet and FeatNet, or fine-tune a bundle."""
    _require_extra()
    from irislatch_trainer.recipe import RECIPES
    from irislatch_trainer.train import train

    recipe = recipe or ("fine-tune" if base else "default")
    if recipe not in RECIPES:
        raise IrisError(f"The recipe must be one of {', '.join(RECIPES)}, not {recipe!r}")
    if base and RECIPES[recipe].locator:
        raise IrisError(f"The {recipe} recipe trains from nothing; leave out --from or --recipe")
    with progress_bars() as bars:
        train(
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
    _require_extra()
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


def _require_extra() -> None:
    if missing := [name for name in ("torch", "onnx") if not find_spec(name)]:
        raise IrisError(f"This needs {' and '.join(missing)}: install irislatch's `train` extra")

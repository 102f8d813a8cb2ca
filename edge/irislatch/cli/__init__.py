"""The `irislatch` command. Each command imports only what it needs."""

import atexit
import gc
import sys
import traceback
import warnings
from pathlib import Path
from typing import Annotated

import typer

from irislatch.cli import (
    calibrate,
    deciding,
    demo,
    device,
    enrolling,
    measure,
    people,
    serving,
    store,
    stress,
    synthetic,
    training,
)
from irislatch.cli.output import ERROR
from irislatch.cli.setup import config_file
from irislatch.core.errors import IrisError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(demo.demo, enrolling.enroll, enrolling.enroll_all),
    *(deciding.verify, deciding.identify, deciding.quality),
    *(people.subjects, people.show, people.amend, people.unlock, people.erase),
    *(people.drop, people.audit),
    *(serving.init, serving.serve, device.cameras, device.doctor, device.build_engine),
    *(measure.evaluate, calibrate.calibrate, measure.compare_methods, measure.bench),
    *(stress.stress, stress.compare_indexes, training.train, training.export, training.quantize),
):
    app.command()(command)
app.add_typer(serving.keys, name="keys")
app.add_typer(store.store_commands, name="store")
app.add_typer(synthetic.synth, name="synth")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"irislatch {version('irislatch')}")
        raise typer.Exit


@app.callback()
def _start(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings. [default: irislatch.toml]")
    ] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Iris verification for kiosks and edge devices."""
    config_file.set(config)


def main() -> None:
    """Python exits with 1 on an exception, which a door controller would read as "no match"."""
    warnings.filterwarnings("ignore", module="PIL")  # what matters in an image becomes an error
    # Imports make many objects and no garbage; sweeping them took a quarter of a command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="irislatch")
    except (IrisError, OSError) as error:
        typer.echo(f"Error: {' '.join(str(error).splitlines())}", err=True)
        sys.exit(ERROR)
    except Exception:
        traceback.print_exc()
        sys.exit(ERROR)

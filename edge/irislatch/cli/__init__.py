"""The `irislatch` command. Each command imports only what it needs."""

import atexit
import gc
import sys
import traceback
import warnings

import typer

from irislatch.cli import demo, measure, people, training
from irislatch.cli.output import ERROR
from irislatch.errors import IrisError

app = typer.Typer(
    help="Iris verification for kiosks and edge devices.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    people.enroll,
    people.verify,
    people.identify,
    people.subjects,
    people.erase,
    measure.evaluate,
    measure.compare_methods,
    measure.bench,
    training.train,
    training.export,
):
    app.command()(command)


def main() -> None:
    """Python exits with 1 on an exception, which a door controller would read as "no match"."""
    warnings.filterwarnings("ignore", module="PIL")  # what matters in an image becomes an error
    # Importing Numba makes many objects and no garbage; sweeping them took a quarter of `verify`.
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

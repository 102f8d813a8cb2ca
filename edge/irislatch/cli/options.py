"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from irislatch.core.errors import IrisError


def _output(*suffixes: str) -> Callable[[Path | None], Path | None]:
    """Checks before the work. Only a file with one of these endings is replaced."""

    def check(path: Path | None) -> Path | None:
        if path and (path.is_dir() or not path.parent.is_dir()):
            raise IrisError(f"Cannot write {path}: name a file in a folder that exists")
        if path and path.exists() and path.suffix.lower() not in suffixes:
            raise IrisError(f"{path} already exists, and is no {suffixes[0]} file")
        return path

    return check


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Html = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_output(".html", ".htm"), help="Also write a report."),
]
CodesFile = Annotated[
    Path, typer.Option(metavar="FILE", callback=_output(".npy"), help="Where to write.")
]
FitFile = Annotated[
    Path, typer.Option(metavar="FILE", callback=_output(".json"), help="Where to write.")
]
BundleName = Annotated[
    str | None,
    typer.Option(metavar="NAME|FOLDER", help="default, v1, paper, paper-iitd or a folder."),
]
LabeledImages = Annotated[
    Path, typer.Argument(help="A manifest, or a folder of subject/eye/image.")
]
Split = Annotated[str, typer.Option(metavar="test|train|all", help="Which of a manifest's rows.")]
SubjectColumn = Annotated[str, typer.Option(help="The manifest's column that names the person.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this dask.distributed cluster.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Of all that is random.")]
StorePath = Annotated[Path | None, typer.Option(metavar="FILE", help="The enrollment store.")]
SubjectId = Annotated[str, typer.Argument(help="The person's ID.")]
CameraSpec = Annotated[
    str | None, typer.Option(help="An index, device, pipeline, URL, video, folder or demo.")
]
ConsentNotice = Annotated[
    str | None, typer.Option(metavar="NOTICE", help="The notice that the person agreed to.")
]
Purpose = Annotated[str | None, typer.Option(help="What they agreed to it for.")]
Expires = Annotated[str | None, typer.Option(metavar="DATE|never", help="The last valid day.")]

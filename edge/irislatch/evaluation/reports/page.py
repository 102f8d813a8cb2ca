"""Reports as one HTML file each, which loads nothing from anywhere else."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import jinja2
from PIL import Image
from tabulate import tabulate

from irislatch.core.files import whole_file


def write_page(path: Path, page: str, plots: Mapping[str, str], **values: object) -> None:
    """`plots` are SVG, by title."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    drawn = {name: _data_url("image/svg+xml", svg.encode()) for name, svg in plots.items()}
    html = pages.get_template(page).render(plots=drawn, **values)
    with whole_file(path) as file:
        file.write(html.encode(errors="replace"))


def write_table_page(
    path: Path,
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    plots: Mapping[str, str],
    notes: Sequence[str] = (),
) -> None:
    write_page(path, "table.html", plots, title=title, table=html_table(rows, header), notes=notes)


def html_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> str:
    """tabulate escapes each cell, so pages take the result as it is."""
    return tabulate(rows, header, tablefmt="html", disable_numparse=True)


def jpeg(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=80)
    return _data_url("image/jpeg", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"

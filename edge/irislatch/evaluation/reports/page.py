"""Reports as one HTML file each, which loads nothing from anywhere else."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import jinja2
from PIL import Image

from irislatch.core.files import whole_file


def write_page(path: Path, page: str, plots: Mapping[str, str], **values: object) -> None:
    """`plots` are SVG, by title."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    drawn = {name: _data_url("image/svg+xml", svg.encode()) for name, svg in plots.items()}
    with whole_file(path) as file:
        file.write(pages.get_template(page).render(plots=drawn, **values).encode(errors="replace"))


def jpeg(picture: Image.Image) -> str:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return _data_url("image/jpeg", buffer.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"

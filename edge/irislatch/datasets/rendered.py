"""A labeled set of rendered eyes on disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from irislatch.datasets.manifest import Sample
from irislatch.synthetic.eyes import Shot, render_eye


def render_samples(
    folder: Path, identities: range, shots: int, size: tuple[int, int] = (400, 300)
) -> Iterator[Sample]:
    """Write `shots` pictures and masks of each identity, yielding each as it is saved."""
    folder.mkdir(parents=True, exist_ok=True)
    for identity in identities:
        for number in range(shots):
            eye = render_eye(identity, Shot.random(identity * shots + number, size))
            image = folder / f"{identity}-{number}.png"
            mask = folder / f"{identity}-{number}-mask.png"
            Image.fromarray(eye.image).save(image, compress_level=1)
            Image.fromarray(eye.visible * np.uint8(255)).save(mask)
            yield Sample(image, f"rendered-{identity}", "left", "", mask, eye.boundaries)

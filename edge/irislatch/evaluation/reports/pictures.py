"""Draw what each stage of the encoder made of an image."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from irislatch.encoding.stages import Stages
from irislatch.vision.unwrap import points_between

GREEN = (60, 220, 130)
RED = (225, 70, 70)
GRAY = (70, 90, 125)
BACKGROUND = (22, 25, 31)
WIDTH = 512
GAP = 14
CAPTION = 26
SUBPIXEL_BITS = 4


def draw_stages(stages: Stages) -> dict[str, Image.Image]:
    """One picture for each stage, in order, by name."""
    frame = _to_width(stages.image)
    scale = WIDTH / stages.image.shape[1]
    located = _in_color(np.asarray(frame))
    outlines = scale * np.dstack(points_between(stages.boundaries, np.eye(2, dtype=np.float32), 96))
    points = (outlines * 2**SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(located, list(points), True, GREEN, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    strip = _in_color(cv2.normalize(stages.strip, stages.strip.copy(), 0, 255, cv2.NORM_MINMAX))
    hidden = cv2.resize(stages.visible, stages.strip.shape[::-1])[..., None] < 0.5
    features = np.vstack(list(stages.features))
    code = np.vstack(list(stages.template.code))[..., None]
    mask = np.vstack(list(stages.template.mask))[..., None]
    pictures = {
        "frame": np.asarray(frame),
        "located": located,
        "unwrapped": strip,
        "masked": np.where(hidden, (strip + np.array(RED)) / 2, strip),
        "features": 127.5 * (1 + np.tanh(features / (2 * features.std()))),
        "code": np.where(mask, np.where(code, 255, 0), GRAY),
    }
    return {name: _to_width(picture) for name, picture in pictures.items()}


def contact_sheet(pictures: dict[str, Image.Image]) -> Image.Image:
    """Captioned pictures, in reading order, two to a row."""
    named = list(pictures.items())
    rows = [named[first : first + 2] for first in range(0, len(named), 2)]
    heights = [CAPTION + max(picture.height for _, picture in row) + GAP for row in rows]
    sheet = Image.new("RGB", (2 * WIDTH + 3 * GAP, sum(heights) + GAP // 2), BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    top = GAP // 2
    for row, height in zip(rows, heights, strict=True):
        for column, (name, picture) in enumerate(row):
            left = GAP + column * (WIDTH + GAP)
            draw.text((left, top + 2), name, "white", ImageFont.load_default(17))
            sheet.paste(picture, (left, top + CAPTION))
        top += height
    return sheet


def _in_color(gray: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)


def _to_width(pixels: np.ndarray) -> Image.Image:
    picture = Image.fromarray(pixels.astype(np.uint8))
    is_grid_of_bits = 4 * picture.width <= WIDTH
    style = Image.Resampling.NEAREST if is_grid_of_bits else Image.Resampling.LANCZOS
    return picture.resize((WIDTH, round(picture.height * WIDTH / picture.width)), style)

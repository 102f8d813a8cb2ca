"""Batches for the locator: whole frames, close-ups and things that are no eye."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.manifest import Sample
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.circles import Boundaries, Circle, pixel_grid
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import MAP_SIZE, VIEW_SIZE, View, look, to_input
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch_trainer.augment import degrade, glints, log_uniform, relight, strokes
from irislatch_trainer.cameras import shares

VIEW_SHAPE = (VIEW_SIZE, VIEW_SIZE)
VIEWS_PER_IMAGE = 2  # decoding an image costs more than taking a view of it


@dataclass
class ViewBatches:
    cameras: list[list[Sample]]

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """Views, their three target maps, and whether each has a mask."""
        examples = []
        odds = shares([len(samples) for samples in self.cameras])
        for camera in rng.choice(len(self.cameras), size // VIEWS_PER_IMAGE, p=odds):
            sample = self.cameras[camera][rng.integers(len(self.cameras[camera]))]
            assert sample.boundaries is not None
            image = read_gray(sample.path)
            visible = read_mask(sample.mask, image.shape) if sample.mask else np.zeros_like(image)
            if sample.mask and rng.random() < 0.25:
                image, visible = _lower_lid(rng, image, visible, sample.boundaries)
            frame = Pyramid(image)
            for _ in range(VIEWS_PER_IMAGE):
                if rng.random() < 0.05:
                    examples.append((_no_eye(rng), np.zeros((3, MAP_SIZE, MAP_SIZE)), True))
                else:
                    view, maps = _eye(rng, frame, visible, sample.boundaries)
                    examples.append((view, maps, sample.mask is not None))
        views, targets, has_mask = zip(*examples, strict=True)
        photographed = [_photograph(rng, view)[None] for view in views]
        return tuple(np.array(part, np.float32) for part in (photographed, targets, has_mask))


def _eye(
    rng: Generator, frame: Pyramid, visible: np.ndarray, boundaries: Boundaries
) -> tuple[np.ndarray, np.ndarray]:
    pupil, iris = boundaries
    view = _choose_view(rng, frame, iris)
    spacing = view.side / VIEW_SIZE
    x, y = _turned_points(rng, view)
    if rng.random() < 0.5:
        room = iris.radius - pupil.distance_to(iris)
        radius = np.clip(pupil.radius * log_uniform(rng, 0.55, 1.8), 0.14 * room, 0.8 * room)
        shown_pupil = pupil._replace(radius=float(radius))
        source = _dilate(x, y, shown_pupil, pupil.radius, max(room, pupil.radius + 1))
    else:
        shown_pupil, source = pupil, (x, y)
    image = to_input(frame, *source, spacing)
    seen = to_levels(cv2.remap(visible, *source, cv2.INTER_LINEAR))
    hole, disc = shown_pupil.cover(x, y, spacing), iris.cover(x, y, spacing)

    # Cameras and eye colors differ most in how dark the iris and the pupil are.
    open_eye = cv2.GaussianBlur(seen * disc, (0, 0), max(0.5, 0.03 * iris.radius / spacing))
    if rng.random() < 0.5:
        image *= 1 + open_eye * rng.uniform(-0.6, 0.2)
    if rng.random() < 0.3:
        image += hole * (image < 0.7 * image.mean()) * (rng.uniform(0, 0.4) * image.mean())
    maps = [cv2.resize(m, None, None, 0.5, 0.5, cv2.INTER_AREA) for m in (hole, disc, seen)]
    return image, np.array(maps)


def _choose_view(rng: Generator, frame: Pyramid, iris: Circle) -> View:
    kind = rng.random()
    if kind < 0.65:
        view, error = View.close_up(iris), rng.choice([0.04, 0.12])
    elif kind < 0.85:
        view, error = View.whole(frame), 0.15
    else:
        side = iris.radius * log_uniform(rng, 2, 20)
        x, y = rng.uniform(-0.35, 0.35, 2) * side + iris[:2]
        return View(x, y, side)
    right, down = rng.normal(0, error * iris.radius, 2)
    return View(view.x + right, view.y + down, view.side * np.exp(rng.normal(0, error)))


def _turned_points(rng: Generator, view: View) -> tuple[np.ndarray, np.ndarray]:
    """The view's grid, tilted, a little squeezed, and mirrored half of the time."""
    x, y = View(0, 0, view.side).points(VIEW_SIZE)
    angle, squeeze = rng.normal(0, 0.17), float(np.exp(rng.normal(0, 0.015)))
    x, y = x * (squeeze * int(rng.choice([-1, 1]))), y / squeeze
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x - sin * y + float(view.x), sin * x + cos * y + float(view.y)


def _dilate(
    x: np.ndarray, y: np.ndarray, shown: Circle, true_radius: float, fixed: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where to sample so that the pupil looks like `shown`, and nothing past `fixed` moves."""
    right, down = x - shown.x, y - shown.y
    reach = np.sqrt(right**2 + down**2) + 1e-3
    push = np.interp(reach, [0, shown.radius, fixed], [0, true_radius - shown.radius, 0])
    stretch = push.astype(np.float32) / reach
    return x + right * stretch, y + down * stretch


def _lower_lid(
    rng: Generator, image: np.ndarray, visible: np.ndarray, boundaries: Boundaries
) -> tuple[np.ndarray, np.ndarray]:
    """Slide the eye's own upper lid down, as far as into the pupil."""
    pupil, iris = boundaries
    lid = int(visible.any(axis=1).argmax())
    drop = round(rng.uniform(0.1, 1) * (pupil.y - 0.3 * pupil.radius - lid))
    if not 0 < drop < len(image) or lid < 4:
        return image, visible
    x, y = pixel_grid(*image.shape[::-1])
    edge = lid + drop + 0.15 * (x - iris.x) ** 2 / iris.radius
    opacity = np.clip((edge - y) / (0.06 * iris.radius) + 0.5, 0, 1).astype(np.float32)
    rows = np.maximum(np.arange(len(image)) - drop, 0)
    lowered = [cv2.blendLinear(m[rows], m, opacity, 1 - opacity) for m in (image, visible)]
    return lowered[0], lowered[1]


def _no_eye(rng: Generator) -> np.ndarray:
    if rng.random() < 0.5:
        shot = Shot.random(int(rng.integers(2**31)), (160, 120))
        shut = replace(shot, radius=log_uniform(rng, 15, 55), openness=rng.uniform(0, 0.08))
        frame = Pyramid(render_eye(shot.seed, shut).image)
        return look(frame, View.whole(frame))
    cells = round(log_uniform(rng, 2, VIEW_SIZE))
    contrast = log_uniform(rng, 0.002, 0.3)
    return rng.uniform(0.05, 0.9) + contrast * smooth_noise(rng, (cells, cells), VIEW_SHAPE)


def _photograph(rng: Generator, view: np.ndarray) -> np.ndarray:
    if rng.random() < 0.3:
        count, thickness = (1, rng.integers(2, 10)) if rng.random() < 0.5 else (20, 1)
        dark = strokes(rng, VIEW_SHAPE, count, 100 / count**0.5, int(thickness))
        view = view * (1 - rng.uniform(0.4, 0.95) * dark)
    if rng.random() < 0.5:
        view = view + glints(rng, VIEW_SHAPE, int(rng.integers(1, 7)), 11) * rng.uniform(0.3, 1.2)
    return degrade(rng, relight(rng, view, 1), blur=1.8, noise=0.07)

"""Batches for the locator: whole frames, close-ups and things that are no eye."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from irislatch.core.boundaries import Boundaries, Ellipse, pixel_grid
from irislatch.datasets.manifest import Sample
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.synthetic.texture import smooth_noise
from irislatch.vision.images import read_gray, read_mask
from irislatch.vision.locate import GLANCE_SIZE, VIEW_SIZE, View, look
from irislatch.vision.maps import shrink, to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch_trainer.augment.lashes import hanging_lashes
from irislatch_trainer.augment.optics import degrade, glints, log_uniform, relight, strokes
from irislatch_trainer.data.cameras import shares

VIEW_SHAPE = (VIEW_SIZE, VIEW_SIZE)
VIEWS_PER_IMAGE = 2  # decoding an image costs more than taking a view of it
Example = tuple[np.ndarray, np.ndarray, bool]


@dataclass
class ViewBatches:
    cameras: list[list[Sample]]

    def __call__(self, rng: Generator, size: int) -> tuple[np.ndarray, ...]:
        """Views, their three target maps, and whether each has a mask; then the same of glances."""
        examples: list[Example] = []
        glances: list[Example] = []
        odds = shares([len(samples) for samples in self.cameras])
        for camera in rng.choice(len(self.cameras), size // VIEWS_PER_IMAGE, p=odds):
            sample = self.cameras[camera][rng.integers(len(self.cameras[camera]))]
            assert sample.boundaries is not None
            image = read_gray(sample.path)
            visible = read_mask(sample.mask, image.shape) if sample.mask else np.zeros_like(image)
            if sample.mask and rng.random() < 0.3:
                image, visible = _lower_lid(rng, image, visible, sample.boundaries)
            frame = Pyramid(image)
            for _ in range(VIEWS_PER_IMAGE):
                if rng.random() < 0.05:
                    examples.append((_no_eye(rng), np.zeros((3, *VIEW_SHAPE)), True))
                else:
                    view = _choose_view(rng, frame, sample.boundaries.iris)
                    eye = _eye(rng, frame, view, visible, sample.boundaries)
                    examples.append((*eye, sample.mask is not None))
            if len(glances) < size // 4:
                view = _misplaced(rng, View.whole(frame))
                eye = _eye(rng, frame, view, visible, sample.boundaries)
                glances.append((*eye, False))
        return (*_batch(rng, examples, VIEW_SIZE), *_batch(rng, glances, GLANCE_SIZE))


def _batch(rng: Generator, examples: Sequence[Example], size: int) -> list[np.ndarray]:
    views, targets, has_mask = zip(*examples, strict=True)
    photographed = [[shrink(_photograph(rng, view), (size, size))] for view in views]
    maps = [[shrink(each, (size // 2, size // 2)) for each in target] for target in targets]
    return [np.array(part, np.float32) for part in (photographed, maps, has_mask)]


def _eye(
    rng: Generator, frame: Pyramid, view: View, visible: np.ndarray, boundaries: Boundaries
) -> tuple[np.ndarray, np.ndarray]:
    pupil, iris = boundaries
    spacing = view.side / VIEW_SIZE
    aside = _gaze(rng)
    x, y = _turned_points(rng, view, aside)
    if rng.random() < 0.12:  # few pupils are quite round
        reach = np.sqrt((x - pupil.x) ** 2 + (y - pupil.y) ** 2) / iris.radius
        bend = rng.uniform(0.02, 0.1) * pupil.radius * (1 - reach**2).clip(0)
        x = x + bend * smooth_noise(rng, (6, 6), VIEW_SHAPE)
        y = y + bend * smooth_noise(rng, (6, 6), VIEW_SHAPE)
    if rng.random() < 0.5:
        room = iris.radius - pupil.distance_to(iris)
        radius = np.clip(pupil.radius * log_uniform(rng, 0.55, 1.8), 0.14 * room, 0.8 * room)
        shown_pupil = pupil._replace(radius=float(radius))
        source = _dilate(x, y, shown_pupil, pupil.radius, max(room, pupil.radius + 1))
    else:
        shown_pupil = pupil
        source = (x, y)
    if aside.aspect < 0.95:
        shown_pupil, source = _decenter(rng, x, y, source, Boundaries(shown_pupil, iris), aside)
    image = to_levels(frame.sample(*source, spacing))
    inside = frame.contains(*source)
    image[~inside] = cv2.mean(image, inside.view(np.uint8))[0]  # as the runtime fills a view
    seen = to_levels(cv2.remap(visible, *source, cv2.INTER_LINEAR))
    pupil_disc = shown_pupil.cover(x, y, spacing)
    iris_disc = iris.cover(x, y, spacing)

    # Cameras and eye colors differ most in how dark the iris and the pupil are.
    open_eye = cv2.GaussianBlur(seen * iris_disc, (0, 0), max(0.5, 0.03 * iris.radius / spacing))
    if rng.random() < 0.5:
        image *= 1 + open_eye * rng.uniform(-0.7, 0.4)
    if rng.random() < 0.2:  # a light iris has deep crypts
        detail = image - cv2.GaussianBlur(image, (0, 0), 2.5)
        image += rng.uniform(1, 4) * detail * cv2.erode(open_eye, np.ones((5, 5), np.uint8))
    if rng.random() < 0.3:
        image += pupil_disc * (image < 0.7 * image.mean()) * (rng.uniform(0, 0.55) * image.mean())
    if rng.random() < 0.1:  # make-up, or a shadow
        darkness = rng.uniform(0.4, 0.9)
        image *= 1 - darkness * _lid_margin(rng, seen, pupil_disc, iris.radius / spacing)
    if rng.random() < 0.25 and seen.any():
        lashes = _lashes(rng, np.maximum(seen, pupil_disc * seen.max(0)), iris.radius / spacing)
        image *= 1 - lashes
    return image, np.array([pupil_disc, iris_disc, seen])


def _lashes(rng: Generator, opening: np.ndarray, radius: float) -> np.ndarray:
    """The opacity of lashes that hang from the top of the opening, and from past its ends."""
    is_open = opening > 0.5
    columns = np.flatnonzero(is_open.any(0))
    if radius < 15 or len(columns) == 0:
        return np.zeros_like(opening)
    tops = is_open.argmax(0)[columns]
    middle = columns[tops.argmin()]
    top = tops.min()
    lid = top + rng.uniform(0.05, 0.25) * (np.arange(VIEW_SIZE) - middle) ** 2 / radius
    return hanging_lashes(rng, lid, VIEW_SIZE, radius)


def _gaze(rng: Generator) -> Ellipse:
    """What a unit circle becomes. People look sideways more often than up or down."""
    stretch = rng.uniform(0.02, 0.27) if rng.random() < 0.3 else rng.normal(0, 0.008)
    twice_heading = rng.normal(0, 0.5) if rng.random() < 0.55 else rng.uniform(0, 2 * np.pi)
    wide = -stretch * np.cos(twice_heading)
    slant = -stretch * np.sin(twice_heading)
    return Ellipse(0, 0, 1, float(wide), float(slant))


def _decenter(
    rng: Generator,
    x: np.ndarray,
    y: np.ndarray,
    source: tuple[np.ndarray, np.ndarray],
    shown: Boundaries,
    aside: Ellipse,
) -> tuple[Ellipse, tuple[np.ndarray, np.ndarray]]:
    """Seen from the side, the cornea's refraction moves the pupil within the limbus."""
    pupil, iris = shown
    room = max(iris.radius - pupil.distance_to(iris) - pupil.radius, 1)
    right, down = (rng.normal(0, 0.3 * (1 - aside.aspect), 2).clip(-0.3, 0.3) * room).tolist()
    moved = pupil._replace(x=pupil.x + right, y=pupil.y + down)
    inside = (iris.radius - np.sqrt((x - iris.x) ** 2 + (y - iris.y) ** 2)).clip(0)
    outside = (np.sqrt((x - moved.x) ** 2 + (y - moved.y) ** 2) - moved.radius).clip(0)
    share = inside / (inside + outside + 1e-3)
    return moved, (source[0] - right * share, source[1] - down * share)


def _lid_margin(
    rng: Generator, seen: np.ndarray, pupil_disc: np.ndarray, radius: float
) -> np.ndarray:
    """The opacity of a band along the upper lid."""
    opening = np.maximum(seen, pupil_disc)
    raised = np.roll(opening, -max(1, round(rng.uniform(0.1, 0.5) * radius)), axis=0)
    band = cv2.GaussianBlur((raised - opening).clip(0), (0, 0), 0.3 * radius, sigmaY=0.08 * radius)
    return (1.5 * band).clip(0, 1)


def _choose_view(rng: Generator, frame: Pyramid, iris: Ellipse) -> View:
    kind = rng.random()
    if kind < 0.75:
        return _misplaced(rng, View.close_up(iris), float(rng.choice([0.05, 0.12])))
    if kind < 0.85:
        return _misplaced(rng, View.whole(frame))
    side = iris.radius * log_uniform(rng, 2, 20)
    x, y = rng.uniform(-0.35, 0.35, 2) * side + iris[:2]
    return View(x, y, side)


def _misplaced(rng: Generator, view: View, error: float = 0.15) -> View:
    right, down = rng.normal(0, error * view.side / 3, 2)
    return View(view.x + right, view.y + down, view.side * np.exp(rng.normal(0, error)))


def _turned_points(rng: Generator, view: View, aside: Ellipse) -> tuple[np.ndarray, np.ndarray]:
    """The view's grid: tilted, squeezed as by a sideways look, and mirrored half of the time."""
    steps = ((np.arange(VIEW_SIZE, dtype=np.float32) + 0.5) / VIEW_SIZE - 0.5) * float(view.side)
    x, y = np.meshgrid(steps, steps)
    angle = rng.normal(0, rng.choice([0.17, 0.5], p=[0.9, 0.1]))
    xx, xy, yy = aside.with_stretch_times(-1).matrix()
    x, y = (xx * x + xy * y) * int(rng.choice([-1, 1])), xy * x + yy * y
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x - sin * y + float(view.x), sin * x + cos * y + float(view.y)


def _dilate(
    x: np.ndarray, y: np.ndarray, shown: Ellipse, true_radius: float, fixed: float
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

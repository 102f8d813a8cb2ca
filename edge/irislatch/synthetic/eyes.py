"""Render near-infrared pictures of imaginary eyes, with their true boundaries and masks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse, pixel_grid
from irislatch.synthetic.texture import iris_texture, smooth_noise

SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Shot:
    """What changes between two pictures of one eye."""

    seed: int = 0  # of the light, the lashes, the glints and the sensor noise
    size: tuple[int, int] = (640, 480)
    radius: float = 105  # of the iris, in pixels
    offset: tuple[float, float] = (0, 0)  # from the middle of the frame, in pixels
    dilation: float = 0.38  # pupil radius over iris radius
    tilt: float = 0  # degrees, clockwise
    openness: float = 0.85  # 0 is shut; at 1 the lids just clear the iris
    lashes: int = 70
    glints: int = 2
    blur: float = 0.8  # Gaussian sigma, in pixels
    noise: float = 2  # sigma, in gray levels

    @classmethod
    def random(cls, seed: int, size: tuple[int, int] = (640, 480)) -> "Shot":
        """A capture as a cooperative person would give it."""
        rng = np.random.default_rng([seed, 1])
        radius = rng.uniform(0.18, 0.27) * min(size)
        return cls(
            seed=seed,
            size=size,
            radius=radius,
            offset=(rng.uniform(-0.12, 0.12) * size[0], rng.uniform(-0.12, 0.12) * size[1]),
            dilation=rng.uniform(0.25, 0.6),
            tilt=rng.uniform(-8, 8),
            openness=rng.uniform(0.6, 1.05),
            lashes=int(rng.integers(20, 140)),
            glints=int(rng.integers(1, 5)),
            blur=rng.uniform(0.004, 0.014) * radius,
            noise=rng.uniform(1, 3.5),
        )


class RenderedEye(NamedTuple):
    image: np.ndarray
    boundaries: Boundaries
    visible: np.ndarray  # true on iris that no lid, lash or glint hides


def render_eye(identity: int, shot: Shot | None = None) -> RenderedEye:
    """Draw eye number `identity`. The same arguments give the same picture."""
    scene = _Scene(identity, shot or Shot())
    scene.draw_eyeball()
    scene.draw_lids()
    scene.draw_lashes()
    scene.draw_glints()
    return RenderedEye(scene.photograph(), scene.boundaries, scene.visible > 0.5)


def under_bands(image: np.ndarray, depth: float, radians_a_row: float) -> np.ndarray:
    """The picture as a rolling shutter takes it under a flickering lamp."""
    light = 1 + depth * np.sin(radians_a_row * np.arange(len(image)))[:, None]
    return (image * light).clip(0, 255).astype(np.uint8)


def with_wider_pupil(image: np.ndarray, boundaries: Boundaries, growth: float) -> np.ndarray:
    """The picture with its pupil grown by so many iris radii. It is far quicker than rendering."""
    pupil, iris = boundaries
    rows, columns = iris.window(1, 1)
    x, y = pixel_grid(*image.shape[::-1])
    outward = x[:, columns] - pupil.x + 1j * (y[rows] - pupil.y)
    edge = pupil.radius + growth * iris.radius
    stretch = np.interp(np.abs(outward), (edge, 0.8 * iris.radius), (pupil.radius / edge, 1))
    source = (complex(pupil.x, pupil.y) + outward * stretch).astype(np.complex64)
    changed = image.copy()
    changed[rows, columns] = cv2.remap(image, source.real, source.imag, cv2.INTER_LINEAR)
    return changed


def as_print(image: np.ndarray) -> np.ndarray:
    """The picture as a camera sees it once a laser printer has put it on paper."""
    x, y = pixel_grid(*image.shape[::-1])
    halftone = 128 + 64 * (np.cos(1.3 * (x + y)) + np.cos(1.3 * (x - y)))
    paper = np.where(image > halftone, 190, 70).astype(np.uint8)
    return cv2.GaussianBlur(paper, (0, 0), 1.3)


class _Scene:
    """Layers painted back to front. (u, v) are upright coordinates, in iris radii."""

    def __init__(self, identity: int, shot: Shot) -> None:
        self.shot = shot
        self.eye_rng = np.random.default_rng([identity, 2])
        self.shot_rng = np.random.default_rng([identity, shot.seed, 3])
        width, height = shot.size
        right, down = shot.offset
        self.center = complex((width - 1) / 2 + right, (height - 1) / 2 + down)
        self.pose = shot.radius * np.exp(1j * math.radians(shot.tilt))
        self.x, self.y = pixel_grid(width, height)
        upright = (self.x + 1j * self.y - self.center) / np.complex64(self.pose)
        self.u = upright.real.astype(np.float32)
        self.v = upright.imag.astype(np.float32)
        self.pupil_offset = complex(*self.eye_rng.normal(0, 0.025, 2))
        pupil = self.center + self.pose * self.pupil_offset
        self.boundaries = Boundaries(
            Ellipse(float(pupil.real), float(pupil.imag), shot.dilation * shot.radius),
            Ellipse(self.center.real, self.center.imag, shot.radius),
        )
        self.half_width = self.eye_rng.uniform(1.8, 2.4)
        self.gaze = self.shot_rng.normal(0, 0.2)
        self.skin = self.eye_rng.uniform(0.5, 0.8)

    def draw_eyeball(self) -> None:
        pupil, iris = self.boundaries
        sclera = self.skin * self.eye_rng.uniform(0.9, 1.25)
        tone = sclera * self.eye_rng.uniform(0.45, 0.82)
        self.image = sclera * (1 - 0.06 * self.u**2 + 0.015 * self._noise(24))
        limbus = iris.cover(self.x, self.y, self.eye_rng.uniform(0.04, 0.16) * iris.radius)
        self._paint(tone * self._wrapped_texture(), limbus)
        in_pupil = pupil.cover(self.x, self.y, 1.5)
        self._paint(tone * self.shot_rng.uniform(0.05, 0.35), in_pupil)
        self.visible = limbus * (1 - in_pupil)

    def draw_lids(self) -> None:
        upper, lower = self._lid_lines(self.u)
        self.image *= 1 - 0.3 * np.exp(-np.abs(self.v - upper) / 0.15)
        gap = np.minimum(self.v - upper, lower - self.v)
        lids = np.clip(0.5 - gap * self.shot.radius / 2, 0, 1)
        across = np.clip(1.2 - np.abs(self.u - self.gaze) / self.half_width, 0, 0.5) * 2

        def shade(line: np.ndarray, width: float, depth: float) -> np.ndarray:
            return 1 - depth * across * np.exp(-(((self.v - line) / width) ** 2))

        skin = self.skin * (1 + 0.04 * self._noise(8) + 0.02 * self._noise(120))
        skin *= shade(
            upper - 0.05, self.eye_rng.uniform(0.04, 0.12), self.eye_rng.uniform(0.2, 0.8)
        )
        skin *= shade(upper - self.eye_rng.uniform(0.3, 0.7), 0.06, self.eye_rng.uniform(0, 0.35))
        skin *= shade(lower + 0.08, 0.06, self.eye_rng.uniform(-0.2, 0.2))
        skin *= shade(0.1 * self.u**2 - 2.5, 0.3, self.eye_rng.uniform(0.1, 0.5))
        self._hide(skin, lids)

    def draw_lashes(self) -> None:
        count = self.shot.lashes
        u = self.gaze + self.shot_rng.uniform(-0.9, 0.9, count) * self.half_width
        on_lower = np.arange(count) % 4 == 3
        upper, lower = self._lid_lines(u)
        root = u + 1j * np.where(on_lower, lower + 0.12, upper - 0.04)
        droop = np.where(on_lower, 0.7, self.eye_rng.uniform(-1, 0.8))
        reach = 0.4 * u + self.shot_rng.normal(0, 0.2, count) + 1j * droop
        along = np.linspace(0, 1, 6)[:, None]
        curves = root + self.shot_rng.uniform(0.2, 0.55, count) * (reach + 0.25 * u * along) * along
        points = (self.center + self.pose * curves.T) * 2**SUBPIXEL_BITS
        lines = np.stack([points.real, points.imag], axis=-1).astype(np.int32, order="C")
        layer = np.zeros(self.image.shape, np.uint8)
        thickness = max(1, round(self.shot.radius / 70))
        cv2.polylines(layer, list(lines), False, (255,), thickness, cv2.LINE_AA, SUBPIXEL_BITS)
        self._hide(0.2 * self.skin, layer * np.float32(min(0.85, self.shot.radius / 90) / 255))

    def draw_glints(self) -> None:
        for _ in range(self.shot.glints):
            spot = complex(*self.shot_rng.normal(0, 0.25, 2))
            upper, lower = self._lid_lines(np.array(spot.real))
            if upper < spot.imag < lower:
                at = self.center + self.pose * spot
                size = self.shot_rng.uniform(0.03, 0.07) * self.shot.radius
                self._hide(1.6, Ellipse(float(at.real), float(at.imag), size).cover(self.x, self.y))

    def photograph(self) -> np.ndarray:
        sideways, downward = self.shot_rng.normal(0, 0.04, 2).tolist()
        vignette = 1 / (1 + self.shot_rng.uniform(0, 0.07) * (self.u**2 + self.v**2))
        light = (1 + np.tanh(sideways * self.u + downward * self.v)) * vignette
        gray = (self.image * light * self.shot_rng.uniform(190, 290)).astype(np.float32)
        if self.shot.blur:
            gray = cv2.GaussianBlur(gray, (0, 0), self.shot.blur)
        gray += self.shot.noise * self.shot_rng.standard_normal(gray.shape, dtype=np.float32)
        return gray.clip(0, 255).astype(np.uint8)

    def _wrapped_texture(self) -> np.ndarray:
        texture = iris_texture(self.eye_rng)
        dilation = self.shot.dilation
        outward = np.zeros_like(self.u)
        for _ in range(2):  # each ring's center slides from the pupil's to the limbus's
            slide = 1 - outward.clip(0, 1)
            u = self.u - slide * self.pupil_offset.real
            v = self.v - slide * self.pupil_offset.imag
            radius, angle = cv2.cartToPolar(u, v)
            outward = (radius - dilation) / (1 - dilation)
        rows, columns = texture.shape
        x = angle * (columns / (2 * math.pi))
        y = outward.clip(0, 1) * (rows - 1)
        return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def _lid_lines(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The upper lid does most of the closing; the two meet below the pupil's center."""
        arch = np.maximum(1 - ((u - self.gaze) / self.half_width) ** 2, -0.3)
        openness = self.shot.openness
        return 0.25 + arch * (0.2 - 1.45 * openness), 0.25 + arch * (0.2 + 0.6 * openness)

    def _noise(self, cells: int) -> np.ndarray:
        return smooth_noise(self.shot_rng, (cells, cells), self.shot.size[::-1])

    def _paint(self, color: np.ndarray | float, opacity: np.ndarray) -> None:
        self.image += (color - self.image) * opacity

    def _hide(self, color: np.ndarray | float, opacity: np.ndarray) -> None:
        self._paint(color, opacity)
        self.visible *= 1 - opacity

"""Where an iris is, in pixels from the center of the top left pixel."""

import math
from typing import Literal, NamedTuple

import numpy as np

Outline = Literal["circles", "ellipses"]  # what a code unwraps between

STRETCH_NOISE = 0.025  # a locator sees this much stretch in eyes that look straight at it


class Ellipse(NamedTuple):
    """A circle, stretched one way and squeezed the other, so that its area stays the same."""

    x: float
    y: float
    radius: float
    wide: float = 0.0  # the logarithm of the stretch from left to right
    slant: float = 0.0  # and of that from top left to bottom right

    @property
    def stretch(self) -> float:
        return math.hypot(self.wide, self.slant)

    @property
    def aspect(self) -> float:
        """The short axis over the long one: about the cosine of the angle that it is seen from."""
        return math.exp(-2 * self.stretch)

    def matrix(self) -> tuple[float, float, float]:
        """The entries xx, xy and yy of the symmetric matrix that makes it from a unit circle."""
        stretch = self.stretch
        even = self.radius * math.cosh(stretch)
        odd = self.radius * math.sinh(stretch) / stretch if stretch else 0.0
        return even + odd * self.wide, odd * self.slant, even - odd * self.wide

    def with_stretch_times(self, factor: float) -> "Ellipse":
        return self._replace(wide=factor * self.wide, slant=factor * self.slant)

    def circle(self) -> "Ellipse":
        return Ellipse(self.x, self.y, self.radius)

    def distance_to(self, other: "Ellipse") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def window(self, sideways: float, upright: float) -> tuple[slice, slice]:
        """An image's rows and columns within so many radii of the center."""

        def span(middle: float, reach: float) -> slice:
            return slice(max(round(middle - reach), 0), max(round(middle + reach), 1))

        return span(self.y, upright * self.radius), span(self.x, sideways * self.radius)

    def cover(self, x: np.ndarray, y: np.ndarray, edge: float = 1.0) -> np.ndarray:
        """How far each point is inside the disc: from 0 to 1, across a rim `edge` wide."""
        right = x - self.x
        down = y - self.y
        if self.stretch:
            xx, xy, yy = Ellipse(0, 0, 1, -self.wide, -self.slant).matrix()
            right, down = xx * right + xy * down, xy * right + yy * down
        return np.clip((self.radius - np.sqrt(right**2 + down**2)) / edge + 0.5, 0, 1)


class Boundaries(NamedTuple):
    """The pupil and the limbus. They continue under the lids and need not share a center."""

    pupil: Ellipse
    iris: Ellipse

    @property
    def aspect(self) -> float:
        """Of the stretch that both share. A pupil alone may be oval in an eye that looks ahead."""
        wide = (self.pupil.wide + self.iris.wide) / 2
        slant = (self.pupil.slant + self.iris.slant) / 2
        return Ellipse(0, 0, 1, wide, slant).aspect

    @property
    def gaze(self) -> float:
        """Degrees between the camera and where the eye looks, as its shape tells them."""
        return math.degrees(math.acos(self.aspect))

    def drawn_as(self, outline: Outline) -> "Boundaries":
        """A slight stretch is mostly the locator's error, so ellipses keep little of it."""
        if outline == "circles":
            return Boundaries(self.pupil.circle(), self.iris.circle())
        stretch = -math.log(self.aspect) / 2
        kept_share = stretch**2 / (stretch**2 + STRETCH_NOISE**2)
        return Boundaries(
            self.pupil.with_stretch_times(kept_share), self.iris.with_stretch_times(kept_share)
        )


def pixel_grid(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """A row of x and a column of y, which broadcast to every pixel of an image."""
    return np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]

"""The quality measures of ISO/IEC 29794-6. They describe a capture, and decide nothing."""

from dataclasses import dataclass

import cv2
import numpy as np

from irislatch.core.boundaries import Boundaries, Ellipse
from irislatch.vision.focus import RAYS, STEPS, PupilEdge
from irislatch.vision.maps import shrink
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import strip_points

FOCUS_QUADRANT = [
    [0, 1, 1, 2, 2],
    [1, 2, 4, 5, 5],
    [1, 4, 5, 3, 0],
    [2, 5, 3, -12, -24],
    [2, 5, 0, -24, -40],
]
FOCUS_KERNEL = np.pad(np.array(FOCUS_QUADRANT, np.float32), (0, 4), mode="reflect")
HALF_FOCUS_POWER = 1_800_000


@dataclass(frozen=True)
class IsoMeasures:
    """From 0 to 100, unless noted."""

    usable_area: float
    iris_sclera_contrast: float
    iris_pupil_contrast: float
    pupil_circularity: float
    gray_scale_use: float  # bits
    iris_radius: float  # pixels
    dilation: float
    concentricity: float
    margin: float
    sharpness: float


def measure(image: np.ndarray, boundaries: Boundaries, visible: np.ndarray) -> IsoMeasures:
    frame, (pupil, iris) = Pyramid(image), boundaries
    inner, *_, outer = shrink(visible, (8, RAYS)) > 0.5

    def gray(center: Ellipse, start: float, end: float, rays: np.ndarray) -> float:
        """The median of a ring, along the rays that no lid crosses."""
        ring = Boundaries(center._replace(radius=start), center._replace(radius=end))
        x, y = strip_points(ring, (8, RAYS))
        pixels, clear = frame.sample(x, y, 1), rays & frame.contains(x, y)
        return float(np.median(pixels[clear] if clear.any() else pixels))

    middle = (pupil.radius + iris.radius) / 2
    hole = gray(pupil, 0, 0.8 * pupil.radius, inner)
    inner_iris = gray(pupil, 1.1 * pupil.radius, middle, inner)
    outer_iris = gray(iris, middle, 0.9 * iris.radius, outer)
    sclera = gray(iris, 1.1 * iris.radius, 1.2 * iris.radius, outer)
    weber = max(inner_iris - hole, 0) / (20 + hole)
    is_ordered = hole < outer_iris < sclera
    ring_lengths = np.linspace(pupil.radius, iris.radius, len(visible))
    return IsoMeasures(
        usable_area=100 * float(np.average((visible > 0.5).mean(1), weights=ring_lengths)),
        iris_sclera_contrast=(
            100 * (sclera - outer_iris) / (sclera + outer_iris - 2 * hole) if is_ordered else 0
        ),
        iris_pupil_contrast=100 * weber / (0.75 + weber),
        pupil_circularity=_circularity(PupilEdge.of(frame, boundaries, visible), iris.radius),
        gray_scale_use=_entropy(image),
        iris_radius=iris.radius,
        dilation=100 * pupil.radius / iris.radius,
        concentricity=100 * (1 - pupil.distance_to(iris) / iris.radius),
        margin=_margin(frame, iris),
        sharpness=_sharpness(image),
    )


def _circularity(edge: PupilEdge, iris_radius: float) -> float:
    if not edge.seen.any():
        return 0
    # Half way up the step, counted from outside, so that glints in the pupil do not matter.
    level = (edge.gray - edge.gray[: STEPS // 2].min(0)) / np.maximum(edge.heights, 1)
    darkness = np.maximum.accumulate((1.5 - 2 * level[: 3 * STEPS // 4]).clip(0, 1)[::-1])
    rays = np.arange(RAYS)
    radii = cv2.medianBlur(darkness.sum(0)[None], 5)[0] * edge.step * iris_radius
    outline = np.interp(rays, rays[edge.seen], radii[edge.seen], period=RAYS)
    return max(100 - float(np.sum(np.abs(np.fft.rfft(outline)[1:17]) ** 2)) / RAYS, 0)


def _entropy(image: np.ndarray) -> float:
    shares = cv2.calcHist([image], [0], None, [256], [0, 256]) / image.size
    return float(-np.sum(shares[shares > 0] * np.log2(shares[shares > 0])))


def _margin(frame: Pyramid, iris: Ellipse) -> float:
    sideways = min(iris.x, frame.width - 1 - iris.x) / iris.radius - 1
    upright = min(iris.y, frame.height - 1 - iris.y) / iris.radius - 1
    return 100 * max(min(1, sideways / 0.6, upright / 0.2), 0)


def _sharpness(image: np.ndarray) -> float:
    responses = cv2.filter2D(image, cv2.CV_32F, FOCUS_KERNEL)[4:-4:4, 4:-4:4]
    power = float(np.mean(responses**2))
    return 100 * power**2 / (power**2 + HALF_FOCUS_POWER**2)

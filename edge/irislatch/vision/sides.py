"""Find every eye of a frame, and tell the left from the right."""

from contextlib import suppress

from irislatch.errors import CaptureRejected, Eye
from irislatch.vision.boundaries import Boundaries
from irislatch.vision.locate import Locator, Sighting, View, locate, spot, zoom_in
from irislatch.vision.pyramid import Pyramid

EYE_SPACING = 10.7  # iris radii: 63 mm between the pupils, over 5.9 mm


def find_eyes(
    frame: Pyramid, locator: Locator, glance_size: int, near: Boundaries | None = None
) -> dict[Eye, Sighting]:
    """No eye, one of unknown side, or both. `near` is where a video's last frame had one."""
    try:
        first = locate(frame, locator, glance_size, near)
    except CaptureRejected:
        return {}
    x, y, radius = first.boundaries.iris[:3]
    for side in (-1, 1):
        if 0 < x + side * (EYE_SPACING - 1) * radius < frame.width:
            beside = View(x + side * EYE_SPACING * radius, y, 8 * radius)
            with suppress(CaptureRejected):
                second = zoom_in(frame, locator, spot(frame, locator, beside))
                if 0.8 < second.boundaries.iris.radius / radius < 1.25:
                    # Facing the camera, a person's right eye is on the picture's left.
                    right, left = (first, second)[::side]
                    return {"right": right, "left": left}
    return {"unknown": first}

"""Sample a frame at any scale without aliasing."""

import math

import cv2
import numpy as np

from irislatch.vision.maps import to_levels

REPLICATE = cv2.BORDER_REPLICATE


class Pyramid:
    """A frame and its halvings, made when first needed."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.height, self.width = image.shape
        self._halvings = {0: image}  # not a list, as two threads may add the same one

    def sample(self, x: np.ndarray, y: np.ndarray, spacing: float) -> np.ndarray:
        """The frame at the points (x, y), which lie about `spacing` pixels apart."""
        image, scale = self._halving_for(spacing)
        if scale != 1:
            x, y = x * np.float32(scale), y * np.float32(scale)
        return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=REPLICATE)

    def levels(self, placement: np.ndarray, size: int) -> np.ndarray:
        """An upright square from 0 to 1, with its mean gray wherever the frame ends."""
        (spacing, _, left), (_, _, top) = placement.tolist()
        image, scale = self._halving_for(spacing)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        square = cv2.warpAffine(image, placement * scale, (size, size), None, flags, REPLICATE)

        def within(start: float, length: int) -> slice:
            first, last = math.ceil(-start / spacing), math.floor((length - 1 - start) / spacing)
            return slice(max(first, 0), max(last + 1, 0))

        levels = to_levels(square)
        inside = (within(top, self.height), within(left, self.width))
        if levels[inside].size == levels.size:
            return levels
        filled = np.full_like(levels, cv2.mean(levels[inside])[0])
        filled[inside] = levels[inside]
        return filled

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= 0) & (x <= self.width - 1) & (y >= 0) & (y <= self.height - 1)

    def _halving_for(self, spacing: float) -> tuple[np.ndarray, float]:
        count = max(0, math.floor(math.log2(spacing) + 0.25))
        for number in range(1, count + 1):
            if number not in self._halvings:
                self._halvings[number] = cv2.pyrDown(self._halvings[number - 1])
        return self._halvings[count], 0.5**count

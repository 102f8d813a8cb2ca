"""Patterns over a frame, written apart from those that the networks train on.

Each is spoil(frame, rng, strength): 1 is plain to see. Bands take a new phase in each frame, and
all else stays where it is.
"""

from functools import cache

import cv2
import numpy as np

HEIGHT, WIDTH = 480, 640
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def wave(rng, period, degrees=90):
    along = X * np.cos(np.radians(degrees)) + Y * np.sin(np.radians(degrees))
    return np.sin(np.float32(2 * np.pi / period) * along.astype(np.float32) + rng.uniform(0, 6.3))


def blurred(image, sigma):
    return cv2.GaussianBlur(np.float32(image), (0, 0), sigma)


def unit(image):
    return (image - image.mean()) / image.std()


def noise(seed, sigma):
    return unit(blurred(np.random.default_rng(seed).normal(size=X.shape), sigma))


@cache
def still(name):
    rng = np.random.default_rng(7)
    if name == "dirt":
        return blurred(noise(1, 4) > 0.8, 1.5)
    if name == "mottle":
        return noise(2, 3)
    if name == "grain":
        return noise(4, 2)
    if name == "columns":
        return unit(blurred(np.tile(rng.normal(size=WIDTH), (HEIGHT, 1)), 1.2))
    if name == "cells":
        seeds = np.uint8(rng.random(X.shape) > 0.003)
        return unit(cv2.distanceTransform(seeds, cv2.DIST_L2, 5))
    if name == "bricks":
        return unit(blurred((Y % 18 < 3) | ((X + Y // 18 % 2 * 20) % 40 < 3), 1))
    if name == "fingerprint":
        ridges = noise(3, 1)
        for _ in range(12):
            ridges = np.tanh(2 * unit(blurred(ridges, 2) - blurred(ridges, 3.2)))
        return ridges
    if name == "spiral":
        reach, angle = np.hypot(X - 330, Y - 230), np.arctan2(Y - 230, X - 330)
        return np.sin(reach / 4 + 14 * angle)
    if name == "fractal":
        return unit(blurred((X.astype(int) // 4 ^ Y.astype(int) // 4) % 9 < 4, 1))
    if name == "tiles":
        tiles = np.zeros(X.shape, np.uint8)
        for _ in range(900):
            corners = rng.integers(0, (WIDTH, HEIGHT)) + rng.integers(-25, 25, (3, 2))
            cv2.fillPoly(tiles, [corners.astype(np.int32)], int(rng.integers(256)))
        return unit(blurred(tiles, 1))
    raise KeyError(name)


def blinds(frame, rng, strength):
    window = blurred((abs(X - 330) < 110) & (abs(Y - 270) < 80), 3)
    return frame + 25 * strength * window * blurred(wave(rng, 14, 80) > 0, 1)


def covering(part):
    """The strength sets its gray."""
    opacity = blurred(part, 2)
    return lambda frame, rng, strength: (
        frame + (np.median(frame) * (0.3 + 0.5 * strength) - frame) * opacity
    )


def ripples(frame, rng, strength):
    """Through uneven glass, which bends the light and so also gathers it."""
    glass = np.float32(strength) * still("cells")
    bent = cv2.remap(frame, X + glass, Y + np.roll(glass, 50, 1), cv2.INTER_LINEAR)
    return bent * (1 + 0.05 * glass)


def adding(name):
    return lambda frame, rng, strength: frame + 5 * strength * still(name)


def on_the_iris(inner, outer):
    """Noise in a ring around the frame's middle, in pixels."""
    reach = np.hypot(X - WIDTH / 2, Y - HEIGHT / 2)
    ring = np.clip((outer - reach) / 4, 0, 1) * np.clip((reach - inner) / 4, 0, 1)
    return lambda frame, rng, strength: frame + 8 * strength * ring * still("grain")


def double_exposure(other_eye):
    def spoil(frame, rng, strength):
        share = np.interp(np.log(strength), np.log([0.15, 2.5]), [0.15, 0.65])
        return (1 - share) * frame + share * other_eye

    return spoil


# Training has overlays of these sorts.
KNOWN = {
    "flicker": lambda frame, rng, strength: frame * (1 + 0.1 * strength * wave(rng, 24)),
    "bands": lambda frame, rng, strength: frame + 4 * strength * wave(rng, 16),
    "wide bands": lambda frame, rng, strength: frame + 10 * strength * wave(rng, 45),
    "upright": lambda frame, rng, strength: frame + 6 * strength * np.sign(wave(rng, 12, 0)),
    "fine slant": lambda frame, rng, strength: frame + 8 * strength * wave(rng, 5, 35),
    "mesh": lambda frame, rng, strength: frame + 9 * strength * wave(rng, 20) * wave(rng, 20, 0),
    "columns": adding("columns"),
    "blinds": blinds,
    "dirt": lambda frame, rng, strength: frame * (1 - 0.2 * strength * still("dirt")),
    "mottle": adding("mottle"),
    "ring": on_the_iris(48, 85),
    "disc": on_the_iris(0, 72),
    "cover below": covering(Y - 0.3 * (X - 320) > 280),
    "cover above": covering(Y < 222),
    "cover beside": covering(X < 285),
}
# And none of these.
UNSEEN = {name: adding(name) for name in ("bricks", "fingerprint", "spiral", "fractal", "tiles")}
UNSEEN["ripples"] = ripples
PATTERNS = KNOWN | UNSEEN


def spoiled(frame, kind, rng, strength=1.0):
    return PATTERNS[kind](np.float32(frame), rng, strength).round().clip(0, 255).astype(np.uint8)

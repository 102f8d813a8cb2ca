"""A perfect picture of an eye, as someone holds it before a camera and tries to make it live."""

import cv2
import numpy as np

HEIGHT, WIDTH = 480, 640
MOVES = ("swayed", "tilted", "bent", "rippled", "relit", "nearer", "covered")
COARSE = np.meshgrid(np.linspace(0, WIDTH - 1, 41), np.linspace(0, HEIGHT - 1, 31))
GRAIN = np.random.default_rng(0).standard_normal((HEIGHT + 64, WIDTH), dtype=np.float32)


def held_up(picture, iris, moves, rng, seconds=6, rate=30):
    """The frames of one visit. `iris` is where the picture's iris lies."""

    def swing(move, reach):
        """A quantity that goes to and fro, or stays 0 if the move is not made."""
        hertz, phase, size = rng.uniform(0.15, 1.2), rng.uniform(0, 7), rng.uniform(0.4, 1)
        return lambda t: (move in moves) * reach * size * np.sin(2 * np.pi * hertz * t + phase)

    right, down, roll = swing("swayed", 0.6), swing("swayed", 0.4), swing("swayed", 0.2)
    yaw, pitch = swing("tilted", 0.6), swing("tilted", 0.6)
    curl, wave, bulge = swing("bent", 0.5), swing("bent", 0.06), swing("bent", 0.015)
    exposure, gamma, glare = swing("relit", 0.5), swing("relit", 0.35), swing("relit", 25)
    across, along = swing("relit", 0.25), swing("relit", 0.25)
    zoom, focus, cover = swing("nearer", 0.35), swing("nearer", 2.5), swing("covered", 2.2)
    ripple, crests = swing("rippled", 0.15), rng.uniform(1, 2.5)  # the most stretch, and how tight
    axis = np.exp(1j * rng.uniform(0, np.pi))
    cover_gray, cover_edge = np.median(picture) * rng.uniform(0.1, 1.8), rng.uniform(0.02, 0.2)
    noise = rng.uniform(0.5, 3)
    seen = (COARSE[0] - WIDTH / 2 + 1j * (COARSE[1] - HEIGHT / 2)) / iris.radius

    for t in np.arange(0, seconds, 1 / rate):
        at = (seen - right(t) - 1j * down(t)) * np.exp(1j * roll(t) - zoom(t))
        depth = (1 + 0.08 * (yaw(t) * at.real + pitch(t) * at.imag)).clip(0.3)
        at = (at.real / np.cos(yaw(t)) + 1j * at.imag / np.cos(pitch(t))) / depth / axis
        bend = abs(curl(t)) + 1e-6  # one over the radius of the roll
        around = np.arcsin((at.real * bend).clip(-1, 1)) / bend
        around += ripple(t) / crests * np.sin(crests * around + 6 * t)
        at = (around + 1j * (at.imag + wave(t) * np.sin(1.2 * around + 3 * t))) * axis
        at *= 1 + bulge(t) * (abs(at) ** 2).clip(0, 9)
        x, y = fine(iris.x + iris.radius * at.real), fine(iris.y + iris.radius * at.imag)
        tones = np.float32(255 * (np.arange(256) / 255) ** np.exp(gamma(t)) + abs(glare(t)))
        frame = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        frame = cv2.LUT(frame, tones)
        if "covered" in moves:  # a card or a finger comes down like a lid
            edge = abs(cover(t)) - 1.5 - at.imag + 0.1 * at.real**2
            frame += (np.float32(cover_gray) - frame) * fine(0.5 + edge / cover_edge).clip(0, 1)
        frame *= fine(np.exp(exposure(t) + across(t) * seen.real + along(t) * seen.imag))
        frame = cv2.GaussianBlur(frame, (0, 0), 0.3 + abs(focus(t)))
        yield cv2.add(frame, noise * GRAIN[rng.integers(64) :][:HEIGHT], dtype=cv2.CV_8U)


def fine(coarse):
    return cv2.resize(np.float32(coarse), (WIDTH, HEIGHT))

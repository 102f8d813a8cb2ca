"""Random numbers addressed by a key (SplitMix64), so that any shard can be made anywhere."""

import numpy as np

from irislatch.core.jit import compiled

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@compiled
def child(key: np.uint64, number: int) -> np.uint64:
    """A key's draw with this number, which also serves as a further key."""
    mixed = np.uint64(key) + (np.uint64(number) + np.uint64(1)) * GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@compiled
def fill(key: np.uint64, draws: np.ndarray) -> None:
    for number in range(len(draws)):
        draws[number] = child(key, number)


@compiled
def uniform(key: np.uint64, number: int) -> float:
    return (child(key, number) >> np.uint64(11)) / 2.0**53


@compiled
def bell(key: np.uint64, number: int) -> float:
    """Nearly normal: the sum of eight bytes. Logarithms would differ from machine to machine."""
    bits = child(key, number)
    total = 0.0
    for byte in range(8):
        total += (bits >> np.uint64(8 * byte)) & np.uint64(255)
    return (total - 1020) / 209

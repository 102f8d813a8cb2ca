"""Adaptations of three published iris indexes, for comparison with our search.

Each takes codes as boolean (templates, rows, columns), and tells how strongly it would propose
every template of the gallery for a probe.
"""

import cv2
import numpy as np


class BeaconSearch:
    """Hao, Daugman and Zieliński: count the groups of bits that are equal in both codes."""

    GROUPS = 128
    GROUP_BITS = 10
    MAX_SHIFT = 3

    def __init__(self, gallery: np.ndarray) -> None:
        chosen = np.random.default_rng(0).permutation(gallery[0].size)
        self._groups = chosen[: self.GROUPS * self.GROUP_BITS].reshape(self.GROUPS, -1)
        self._size = len(gallery)
        beacons = self._beacons(gallery).ravel()
        members = beacons.argsort(kind="stable") // self.GROUPS
        sizes = np.bincount(beacons, minlength=self.GROUPS << self.GROUP_BITS)
        self._buckets = np.split(members, sizes.cumsum())

    def affinity(self, probe: np.ndarray) -> np.ndarray:
        shifts = range(-self.MAX_SHIFT, self.MAX_SHIFT + 1)
        turned = self._beacons(np.array([np.roll(probe, shift, -1) for shift in shifts]))
        counts = []
        for beacons in turned.tolist():
            hits = np.concatenate([self._buckets[beacon] for beacon in beacons])
            counts.append(np.bincount(hits, minlength=self._size))
        return np.max(counts, axis=0)

    def _beacons(self, codes: np.ndarray) -> np.ndarray:
        bits = codes.reshape(len(codes), -1)[:, self._groups]
        values = bits @ (1 << np.arange(self.GROUP_BITS, dtype=np.uint16))
        return values + (np.arange(self.GROUPS) << self.GROUP_BITS)


class BurrowsWheelerIndex:
    """Gadde, Adjeroh and Ross: file a code under the strip that is richest in a steady pattern.

    The transform serves only to locate patterns, and a sliding window finds the very same places.
    """

    PATTERN_BITS = 4
    STRIPS = 8
    TRAINING = 2000

    def __init__(self, gallery: np.ndarray) -> None:
        training = self.patterns(gallery[: self.TRAINING])
        counts = np.array([(training == n).sum((1, 2)) for n in range(1 << self.PATTERN_BITS)])
        self._pivot = int((counts.std(1) / counts.mean(1).clip(1e-9)).argmin())
        self._strips = self._counts(gallery).argmax(1)

    def affinity(self, probe: np.ndarray) -> np.ndarray:
        return _ranks(-self._counts(probe[None])[0])[self._strips]

    @classmethod
    def patterns(cls, codes: np.ndarray) -> np.ndarray:
        """The pattern that starts at each bit, around the row."""
        shifted = (np.roll(codes, -n, -1).view(np.uint8) << n for n in range(cls.PATTERN_BITS))
        return sum(shifted, np.zeros(codes.shape, np.uint8))

    def _counts(self, codes: np.ndarray) -> np.ndarray:
        by_column = (self.patterns(codes) == self._pivot).sum(1)
        return by_column.reshape(len(codes), self.STRIPS, -1).sum(2)


class BlockClusters:
    """Mukherjee and Ross: k-means on the mean of each block of the code."""

    BLOCKS = (4, 16)
    CLUSTERS = 30

    def __init__(self, gallery: np.ndarray) -> None:
        cv2.setRNGSeed(0)
        stop = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0.0)
        _, labels, self._centers = cv2.kmeans(
            self._means(gallery), self.CLUSTERS, np.empty(0), stop, 1, cv2.KMEANS_PP_CENTERS
        )
        self._labels = labels.ravel().astype(int)

    def affinity(self, probe: np.ndarray) -> np.ndarray:
        return _ranks(((self._centers - self._means(probe[None])) ** 2).sum(1))[self._labels]

    def _means(self, codes: np.ndarray) -> np.ndarray:
        down, across = self.BLOCKS
        count, rows, _ = codes.shape
        blocks = codes.reshape(count, down, rows // down, across, -1)
        return blocks.mean((2, 4), dtype=np.float32).reshape(count, -1)


def _ranks(costs: np.ndarray) -> np.ndarray:
    """The highest for the lowest cost, down to 0."""
    return len(costs) - 1 - costs.argsort(kind="stable").argsort()

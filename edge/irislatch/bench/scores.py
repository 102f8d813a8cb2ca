"""Encode a labeled set, and compare all of its pairs."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from rich.progress import Progress

from irislatch.manifest import Sample
from irislatch.matching.gallery import Gallery
from irislatch.template import Template

BINS = 20_000
EDGES = np.arange(BINS + 1) / BINS  # bin n holds the distances up to EDGES[n]
NEVER = BINS + 1  # the bin of pairs that cannot be compared, and so never match
TAIL_PAIRS = 200_000
PAIR = np.dtype([("first", np.int32), ("second", np.int32), ("distance", np.float64)])

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Scores:
    """Impostor pairs are a histogram and its near tail, so they take little memory."""

    samples: Sequence[Sample]
    refusals: dict[int, str]  # reasons, by index of the sample
    genuine: np.ndarray  # every pair of one eye, at inf if an image was refused
    impostor_bins: np.ndarray  # of compared pairs only, so refusals cannot flatter the FMR
    impostor_tail: np.ndarray  # the nearest pairs of different eyes, nearest first
    nearest_impostor: np.ndarray  # for each sample, a distance

    @property
    def impostor_pairs(self) -> int:
        return int(self.impostor_bins.sum())


def score_pairs(
    samples: Sequence[Sample], outcomes: Sequence[Template | str], progress: Progress | None = None
) -> Scores:
    """`outcomes` holds each sample's template, or the reason that it has none."""
    eyes = number_by(samples, lambda sample: sample.identity)
    templates = {n: each for n, each in enumerate(outcomes) if isinstance(each, Template)}
    usable, gallery = np.array(list(templates), int), Gallery(threads=1)
    for index, template in templates.items():
        gallery.add(index, template)

    def to_earlier(index: int) -> np.ndarray:
        distances, earlier = np.full(index, np.inf), usable[: np.searchsorted(usable, index)]
        if index in templates:
            distances[earlier] = gallery.distances(templates[index], first=len(earlier))
        return distances

    genuine, tail = [], _Tail()
    bins, nearest = np.zeros(NEVER + 1, int), np.full(len(samples), np.inf)
    rows = on_all_cores(to_earlier, range(len(samples)))
    tracked = progress.track(rows, len(samples), description="compare") if progress else rows
    for index, distances in enumerate(tracked):
        same = eyes[:index] == eyes[index]
        genuine.append(_pairs(index, distances, same))
        distances[same] = np.inf
        tail.add(_pairs(index, distances, distances < tail.limit))
        bins += np.bincount(bin_of(distances), minlength=len(bins))
        np.minimum(nearest[:index], distances, out=nearest[:index])
        nearest[index] = distances.min(initial=np.inf)
    refusals = {n: each for n, each in enumerate(outcomes) if isinstance(each, str)}
    return Scores(samples, refusals, np.concatenate(genuine), bins[:NEVER], tail.sorted(), nearest)


def bin_of(distances: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(distances * BINS), NEVER).astype(int)


def number_by(samples: Sequence[Sample], label: Callable[[Sample], object]) -> np.ndarray:
    """0, 1, 2 and so on for each distinct label."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label(sample), len(numbers)) for sample in samples])


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """In order, and never far ahead of the reader."""
    cores = os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as pool:
        for start in range(0, len(items), 32 * cores):
            yield from pool.map(work, items[start : start + 32 * cores])


def _pairs(index: int, distances: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    others = np.flatnonzero(chosen)
    pairs = np.empty(len(others), PAIR)
    pairs["first"], pairs["second"], pairs["distance"] = others, index, distances[others]
    return pairs


class _Tail:
    """Keeps the nearest TAIL_PAIRS of the pairs that it is given."""

    def __init__(self) -> None:
        self.limit = np.inf
        self._parts: list[np.ndarray] = []
        self._size = 0

    def add(self, pairs: np.ndarray) -> None:
        self._parts.append(pairs)
        self._size += len(pairs)
        if self._size > 2 * TAIL_PAIRS:
            self._parts, self._size = [self.sorted()], TAIL_PAIRS
            self.limit = self._parts[0]["distance"][-1]

    def sorted(self) -> np.ndarray:
        pairs = np.concatenate(self._parts)
        return pairs[pairs["distance"].argsort(kind="stable")[:TAIL_PAIRS]]

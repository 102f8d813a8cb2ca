"""Compare all the pairs of a labeled set, tile by tile."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from rich.progress import Progress

from irislatch.core.parallel import Spread, on_all_cores
from irislatch.core.template import Template
from irislatch.datasets.manifest import Sample
from irislatch.matching.gallery import Gallery

BINS = 20_000
EDGES = np.arange(BINS + 1) / BINS  # bin n holds the distances up to EDGES[n]
NEVER = BINS + 1  # the bin of pairs that cannot be compared, and so never match
TAIL_PAIRS = 200_000
PAIR = np.dtype([("first", np.int32), ("second", np.int32), ("distance", np.float64)])
TILE_ROWS = 256
TILE_COLUMNS = 4096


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

    @property
    def fmr(self) -> np.ndarray:
        """At each of EDGES."""
        return self.impostor_bins.cumsum() / self.impostor_pairs

    @property
    def compared_mates(self) -> np.ndarray:
        return self.genuine[np.isfinite(self.genuine["distance"])]

    def genuine_moments(self) -> tuple[float, float]:
        distances = self.compared_mates["distance"]
        return float(distances.mean()), float(distances.std())

    def impostor_moments(self) -> tuple[float, float]:
        mean = float(np.average(EDGES, weights=self.impostor_bins))
        return mean, float(np.average((EDGES - mean) ** 2, weights=self.impostor_bins) ** 0.5)


class _Side(NamedTuple):
    """The rows or the columns of a tile."""

    indices: np.ndarray
    eyes: np.ndarray
    templates: list[Template]


class _TileScores(NamedTuple):
    genuine: np.ndarray
    impostor_bins: np.ndarray
    impostor_tail: np.ndarray
    indices: np.ndarray
    nearest_impostor: np.ndarray


def score_pairs(
    samples: Sequence[Sample],
    outcomes: Sequence[Template | str],
    progress: Progress | None = None,
    spread: Spread = on_all_cores,
    probes: Sequence[Template | str] | None = None,
) -> Scores:
    """`outcomes` holds each sample's template, or the reason that it has none.

    With `probes`, the later sample of each pair is taken from those.
    """
    eyes = number_by(samples, lambda sample: sample.identity)
    probes = probes or outcomes
    refusals = _refusals(probes) | _refusals(outcomes)
    usable = np.delete(np.arange(len(samples)), list(refusals))

    def side(templates: Sequence[Any], indices: np.ndarray) -> _Side:
        return _Side(indices, eyes[indices], [templates[index] for index in indices.tolist()])

    spans = [
        (usable[row : row + TILE_ROWS], usable[: row + TILE_ROWS][column : column + TILE_COLUMNS])
        for row in range(0, len(usable), TILE_ROWS)
        for column in range(0, row + 1, TILE_COLUMNS)
    ]
    tiles: Iterable[_TileScores] = spread(
        _score_tile, ((side(probes, rows), side(outcomes, columns)) for rows, columns in spans)
    )
    if progress:
        tiles = progress.track(tiles, len(spans), description="compare")
    genuine = [_refused_pairs(eyes, list(refusals))]
    tail = np.empty(0, PAIR)
    bins = np.zeros(NEVER, int)
    nearest = np.full(len(samples), np.inf)
    for tile in tiles:
        genuine.append(tile.genuine)
        bins += tile.impostor_bins
        tail = np.concatenate([tail, tile.impostor_tail])
        tail = tail[_nearest(tail["distance"])]
        np.minimum.at(nearest, tile.indices, tile.nearest_impostor)
    tail = tail[tail["distance"].argsort(kind="stable")]
    return Scores(samples, refusals, np.concatenate(genuine), bins, tail, nearest)


def _refusals(outcomes: Sequence[Template | str]) -> dict[int, str]:
    return {index: each for index, each in enumerate(outcomes) if isinstance(each, str)}


def _score_tile(tile: tuple[_Side, _Side]) -> _TileScores:
    rows, columns = tile
    gallery = Gallery(threads=1)
    for template in columns.templates:
        gallery.add(None, template)
    distances = np.array([gallery.distances(template) for template in rows.templates])
    earlier = columns.indices < rows.indices[:, None]
    same = columns.eyes == rows.eyes[:, None]

    def pairs(places: np.ndarray) -> np.ndarray:
        row, column = np.divmod(places, len(columns.indices))
        fields = columns.indices[column], rows.indices[row], distances[row, column]
        return np.rec.fromarrays(fields, PAIR).view(PAIR, np.ndarray)

    genuine = pairs(np.flatnonzero(same & earlier))
    distances[same | ~earlier] = np.inf
    return _TileScores(
        genuine,
        np.bincount(bin_of(distances.ravel()), minlength=NEVER)[:NEVER],
        pairs(_nearest(distances.ravel())),
        np.concatenate([rows.indices, columns.indices]),
        np.concatenate([distances.min(1), distances.min(0)]),
    )


def _nearest(distances: np.ndarray) -> np.ndarray:
    """The places of the TAIL_PAIRS smallest that are finite, in no order of size."""
    limit = np.inf
    if len(distances) > TAIL_PAIRS:
        limit = np.partition(distances, TAIL_PAIRS)[TAIL_PAIRS]
    return np.flatnonzero(distances < limit)


def _refused_pairs(eyes: np.ndarray, refused: list[int]) -> np.ndarray:
    failed = set(refused)
    pairs = []
    for eye in np.unique(eyes[refused]):
        for first, second in combinations(np.flatnonzero(eyes == eye).tolist(), 2):
            if first in failed or second in failed:
                pairs.append((first, second, np.inf))
    return np.array(pairs, PAIR)


def bin_of(distances: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(distances * BINS), NEVER).astype(int)


def number_by(samples: Sequence[Sample], label: Callable[[Sample], object]) -> np.ndarray:
    """0, 1, 2 and so on for each distinct label."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label(sample), len(numbers)) for sample in samples])

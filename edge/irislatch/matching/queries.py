"""A probe, as the kernels take it: lists of planes and their lengths, for each shift."""

from typing import NamedTuple

import numpy as np

from irislatch.matching.first_pass import first_pass
from irislatch.matching.planes import list_planes, plane_positions
from irislatch.template import WORD_BITS, CodeFormat, Template


class Query(NamedTuple):
    planes: np.ndarray
    counts: np.ndarray
    min_overlap: float
    full_overlap: int


class Shortcut(NamedTuple):
    """The first pass, with such lists for each span of shifts."""

    planes: np.ndarray
    counts: np.ndarray
    span: int
    stages: np.ndarray
    within: float


def query_for(format: CodeFormat, probe: Template) -> Query:
    format.require_same(probe.format)
    return Query(*_lists(probe, 1), format.min_overlap, format.full_overlap)


def shortcut_for(query: Query, probe: Template, within: float) -> Shortcut:
    span, stages = first_pass(within)
    return Shortcut(*(query[:2] if span == 1 else _lists(probe, span)), span, stages, float(within))


def _lists(probe: Template, span: int) -> tuple[np.ndarray, np.ndarray]:
    code = probe.format
    step = code.words_per_column * WORD_BITS
    return list_planes(probe.words, plane_positions(code), step, code.max_shift, span)

"""A probe, as the kernels take it: lists of planes and their lengths, for each shift."""

from typing import NamedTuple

import numpy as np

from irislatch.core.template import WORD_BITS, CodeFormat, Template
from irislatch.matching.first_pass import first_pass
from irislatch.matching.planes import list_planes, plane_positions


class Query(NamedTuple):
    planes: np.ndarray  # (shifts, the probe's bit, entries)
    counts: np.ndarray  # (shifts, the probe's bit)
    min_overlap: float
    full_overlap: int


class FirstPassQuery(NamedTuple):
    """Such lists for each pair of shifts, and the stages of the first pass."""

    planes: np.ndarray
    counts: np.ndarray
    paired: np.ndarray
    single: np.ndarray
    within: float
    usual_words: int  # how far into a block it nearly always reads


def query_for(format: CodeFormat, probe: Template) -> Query:
    format.require_same(probe.format)
    planes, counts = _lists(probe, span=1)
    return Query(planes, counts, format.min_overlap, format.full_overlap)


def first_pass_query_for(query: Query, probe: Template, within: float) -> FirstPassQuery:
    paired, single = first_pass(within)
    planes, counts = _lists(probe, span=2)
    if len(paired):
        usual_words = _usual_words(planes, counts, paired)
    else:
        usual_words = _usual_words(query.planes, query.counts, single)
    return FirstPassQuery(planes, counts, paired, single, float(within), usual_words)


def _usual_words(planes: np.ndarray, counts: np.ndarray, stages: np.ndarray) -> int:
    """The offset of the last plane that the first two stages read, on average."""
    entries = min(int(stages[:2, 0].max(initial=2)) // 2, counts.min())
    return int(planes[..., max(entries - 1, 0)].mean())


def _lists(probe: Template, span: int) -> tuple[np.ndarray, np.ndarray]:
    code = probe.format
    step = code.words_per_column * WORD_BITS
    return list_planes(probe.words, plane_positions(code), step, code.max_shift, span)

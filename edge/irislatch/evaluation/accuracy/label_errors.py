"""Pairs too alike to be different eyes: a set's labels are often wrong before its matcher is."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from irislatch.core.errors import Eye
from irislatch.datasets.manifest import Sample
from irislatch.evaluation.accuracy.figures import nearest_mates
from irislatch.evaluation.accuracy.scores import Scores

SUSPECT_FMR = 1e-8
Identity = tuple[str, Eye]


@dataclass(frozen=True)
class LabelError:
    kind: Literal["same_eye", "misfiled_image"]
    message: str


def likely_label_errors(scores: Scores, threshold: float) -> list[LabelError]:
    """`threshold` is a distance that strangers practically never reach."""
    samples = scores.samples
    mates = nearest_mates(scores)
    sizes = Counter(sample.identity for sample in samples)
    errors = []
    for (eye, other_eye), pairs in _matching_pairs(scores, threshold).items():
        name = " ".join(eye)
        other_name = " ".join(other_eye)
        # An image is misfiled if it matches the other eye and no image of its own.
        misfiled = [
            _misfiled(samples[index], other_name)
            for index in sorted({first for first, _ in pairs})
            if mates[index] > threshold
        ]
        misfiled += [
            _misfiled(samples[index], name)
            for index in sorted({second for _, second in pairs})
            if mates[index] > threshold
        ]
        if misfiled:
            errors += misfiled
        else:
            share = f"{len(pairs)} of {sizes[eye] * sizes[other_eye]} pairs match"
            message = f"{name} and {other_name} look like one eye: {share}"
            errors.append(LabelError("same_eye", message))
    return errors


def _matching_pairs(
    scores: Scores, threshold: float
) -> dict[tuple[Identity, Identity], list[tuple[int, int]]]:
    """For each two eyes that match, the indices of their matching samples, in the same order."""
    samples = scores.samples
    by_eyes = defaultdict(list)
    suspects = scores.impostor_tail[scores.impostor_tail["distance"] <= threshold]
    for first, second, _ in suspects.tolist():
        if samples[first].identity > samples[second].identity:
            first, second = second, first
        by_eyes[samples[first].identity, samples[second].identity].append((first, second))
    return by_eyes


def _misfiled(sample: Sample, matched: str) -> LabelError:
    message = f"{sample.path} is filed under {' '.join(sample.identity)} but matches {matched}"
    return LabelError("misfiled_image", message)

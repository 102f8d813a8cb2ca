"""Pairs too alike to be different eyes: a set's labels are often wrong before its matcher is."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from irislatch.evaluation.accuracy.figures import nearest_mates
from irislatch.evaluation.accuracy.scores import Scores

SUSPECT_FMR = 1e-8


@dataclass(frozen=True)
class LabelError:
    kind: Literal["same_eye", "misfiled_image"]
    message: str


def likely_label_errors(scores: Scores, threshold: float) -> list[LabelError]:
    """`threshold` is a distance that strangers practically never reach."""
    samples, mates = scores.samples, nearest_mates(scores)
    sizes = Counter(sample.identity for sample in samples)
    links = defaultdict(list)
    suspects = scores.impostor_tail[scores.impostor_tail["distance"] <= threshold]
    for first, second, _ in suspects.tolist():
        ordered = sorted((first, second), key=lambda index: samples[index].identity)
        links[tuple(samples[index].identity for index in ordered)].append(ordered)

    errors = []
    for eyes, pairs in links.items():
        names = [" ".join(eye) for eye in eyes]
        # An image is misfiled if it matches the other eye and no image of its own.
        strays = [
            LabelError(
                "misfiled_image",
                f"{samples[index].path} is filed under {names[side]} but matches {names[1 - side]}",
            )
            for side in (0, 1)
            for index in sorted({pair[side] for pair in pairs})
            if mates[index] > threshold
        ]
        share = f"{len(pairs)} of {sizes[eyes[0]] * sizes[eyes[1]]} pairs match"
        same = LabelError("same_eye", f"{names[0]} and {names[1]} look like one eye: {share}")
        errors += strays or [same]
    return errors

"""Sort an enrollment's images by eye, and find out which eyes are fit to store."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from irislatch.core.decision import Refusal
from irislatch.core.errors import ADVICE, CaptureRejected, Eye, IrisError, Reason
from irislatch.datasets.folders import image_files
from irislatch.datasets.manifest import EYES
from irislatch.encoding.encoder import Encoder
from irislatch.identity.agreement import group_by_eye
from irislatch.identity.probe import Probe
from irislatch.vision.images import ImageSource, name_of
from irislatch.vision.sides import may_be

MAX_CAPTURES = 32  # of one eye

Images = ImageSource | Iterable[ImageSource]


class EyesToEnroll(NamedTuple):
    probes: dict[Eye, list[Probe]]
    refused: tuple[Refusal, ...] = ()


def eye_label(eye: str | None) -> Eye:
    if eye is None or eye == "unknown":
        return "unknown"
    if not isinstance(eye, str) or eye.strip().lower() not in EYES:
        raise IrisError(f"The eye must be left or right, not {eye!r}")
    return EYES[eye.strip().lower()]


def read_eyes(encoder: Encoder, images: Images | Mapping[str, Images], eye: Eye) -> EyesToEnroll:
    """Each eye stands or falls as a whole. Raises CaptureRejected if none stands."""
    if isinstance(images, Mapping) and eye != "unknown":
        raise IrisError("Give either an eye, or images by eye")
    by_eye: dict[Eye, list[Probe]] = {}
    labeled = images.items() if isinstance(images, Mapping) else [(eye, images)]
    for label, sources in labeled:
        for number, source in enumerate(_as_list(sources), 1):
            for side, probe in probes_of(encoder, source, eye_label(label), f"image {number}"):
                by_eye.setdefault(side, []).append(probe)
    if not by_eye:
        raise IrisError("An enrollment needs at least one image")
    if "unknown" in by_eye and len(by_eye) > 1:
        stray = by_eye["unknown"][0]
        if stray.capture.is_side_unclear:
            raise CaptureRejected("side_unclear", stray.name)
        if flaw := stray.capture.flaw(to_enroll=True):
            raise CaptureRejected(flaw, stray.name)
        raise IrisError(f"Say which eye {stray.name} shows, as the other images are labeled")
    return fit_to_enroll(encoder, by_eye)


def probes_of(
    encoder: Encoder, source: ImageSource, eye: Eye, name: str
) -> list[tuple[Eye, Probe]]:
    """The image's own labels count. Of two eyes, `eye` picks one."""
    name = name_of(source) or name
    captures = list(encoder.captures(source))
    wanted = [each for each in captures if may_be(each.eye, eye)]
    if not wanted:
        raise IrisError(f"{name} is labeled as the {captures[0].eye} eye, not the {eye}")
    return [(each.eye if eye == "unknown" else eye, Probe(each, name)) for each in wanted]


def fit_to_enroll(encoder: Encoder, by_eye: Mapping[Eye, list[Probe]]) -> EyesToEnroll:
    refusals = (_refusal(encoder, eye, probes) for eye, probes in by_eye.items())
    refused = tuple(filter(None, refusals))
    if len(refused) == len(by_eye):
        raise CaptureRejected(refused[0].reason, refused[0].image)
    failed = {each.eye for each in refused}
    return EyesToEnroll({eye: by_eye[eye] for eye in by_eye if eye not in failed}, refused)


def _refusal(encoder: Encoder, eye: Eye, probes: list[Probe]) -> Refusal | None:
    def refusal(reason: Reason, image: str | None) -> Refusal:
        return Refusal(eye, image, reason, ADVICE[reason])

    # An eye whose side is unclear takes a label only by matching one that may bear it.
    unclear = [probe for probe in probes if probe.capture.is_side_unclear]
    if eye != "unknown" and unclear == probes:
        return refusal("side_unclear", unclear[0].name)
    for probe in probes:
        if flaw := probe.capture.flaw(to_enroll=True):
            return refusal(flaw, probe.name)
    groups = group_by_eye(encoder, probes)
    if len(groups) == 1:
        return None
    if unclear:
        return refusal("side_unclear", unclear[0].name)
    return refusal("captures_disagree", f"{groups[0][0].name} and {groups[1][0].name}")


def _as_list(images: Any) -> list[Any]:
    is_single = isinstance(images, str | bytes | bytearray | memoryview | np.ndarray)
    sources = [images] if is_single or not isinstance(images, Iterable) else list(images)
    sources = [file for source in sources for file in _files_of(source)]
    if not 0 < len(sources) <= MAX_CAPTURES:
        raise IrisError(
            f"An enrollment takes 1 to {MAX_CAPTURES} images of an eye, not {len(sources)}"
        )
    return sources


def _files_of(source: Any) -> Sequence[Any]:
    """A folder stands for the images in it."""
    name = name_of(source)
    if not name or not Path(name).is_dir():
        return [source]
    if not (files := image_files(Path(name), "*")):
        raise IrisError(f"No images in {name}: looked in the folder itself")
    return files

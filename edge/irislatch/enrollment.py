"""What an enrollment must satisfy before it is stored."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from irislatch.encoder import Encoder
from irislatch.errors import CaptureRejected, EnrollmentConflict, IrisError
from irislatch.matching.gallery import compare
from irislatch.store.records import StoredTemplate
from irislatch.template import Template
from irislatch.vision.images import ImageSource, name_of

MAX_CAPTURES = 32


def check_eye_label(eye: str | None) -> str:
    if eye not in ("left", "right", None):
        raise IrisError(f"The eye must be left or right, not {eye!r}")
    return eye or "unknown"


def encode_captures(
    encoder: Encoder, images: ImageSource | Iterable[ImageSource]
) -> list[Template]:
    """The distinct templates of the images, which must all show the same eye."""
    is_single = isinstance(images, str | bytes | bytearray | memoryview | np.ndarray)
    sources: list[Any] = [images] if is_single or not isinstance(images, Iterable) else list(images)
    if not 0 < len(sources) <= MAX_CAPTURES:
        raise IrisError(f"An enrollment takes 1 to {MAX_CAPTURES} images, not {len(sources)}")
    names: dict[Template, str] = {}
    for number, source in enumerate(sources, 1):
        name = name_of(source) or f"image {number}"
        try:
            names.setdefault(encoder.encode(source, to_enroll=True), name)
        except CaptureRejected as rejected:
            raise CaptureRejected(rejected.reason, name) from None

    # Grow one group from the first capture: two poor captures may agree only through a third.
    group = list(names)[:1]
    for member in group:
        group += [each for each in names if each not in group and _same_eye(encoder, member, each)]
    for template, name in names.items():
        if template not in group:
            raise CaptureRejected("captures_disagree", f"{names[group[0]]} and {name}")
    return list(names)


def require_eye_is_free(
    encoder: Encoder, captures: list[Template], own: list[StoredTemplate], eye: str
) -> str | None:
    """The label under which the subject already has this eye, or None if it is a new one.

    A new eye joins a subject only as the other of a labeled pair, so that a mistyped ID cannot
    quietly hand their access to a second person.
    """
    for stored in own:
        if any(_same_eye(encoder, capture, stored.template) for capture in captures):
            if {eye, stored.eye} == {"left", "right"}:
                raise EnrollmentConflict(f"This is the {stored.eye} eye of {stored.subject!r}")
            return stored.eye
    for stored in own:
        if {eye, stored.eye} != {"left", "right"}:
            raise EnrollmentConflict(
                f"{stored.subject!r} is enrolled with a different eye ({stored.eye}). A second eye"
                " needs both labeled left and right; to replace an eye, erase the subject first"
            )
    return None


def _same_eye(encoder: Encoder, template: Template, other: Template) -> bool:
    return compare(template, other).distance <= encoder.threshold()

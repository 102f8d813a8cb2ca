"""Enroll people, and decide who is at the camera."""

import math
import os
from collections.abc import Iterable
from functools import cached_property

from irislatch.decision import DEFAULT_FMR, IDENTIFICATION_FPIR, Decision, Enrollment
from irislatch.encoder import BundleSource, Encoder
from irislatch.enrollment import check_eye_label, encode_captures, require_eye_is_free
from irislatch.errors import CaptureRejected, EnrollmentConflict, IrisError, UnknownSubject
from irislatch.inference.bundle import Bundle
from irislatch.matching.gallery import Gallery, compare
from irislatch.store.file import Store
from irislatch.store.index import Index
from irislatch.store.records import Records, Subject
from irislatch.store.subject_id import normalize
from irislatch.template import Template
from irislatch.vision.images import ImageSource


class Verifier:
    """An enrollment store and the encoder that goes with it.

    `fmr` is a stranger's chance of passing one verification. `bundle` chooses the networks of a
    new store; after that, the store brings its own.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        fmr: float = DEFAULT_FMR,
        bundle: BundleSource | None = None,
    ) -> None:
        self._store, self._fmr, self._bundle = Store(store), fmr, bundle
        self._index = Index()

    def __enter__(self) -> "Verifier":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()
        self._index = Index()

    @cached_property
    def encoder(self) -> Encoder:
        with self._store.transaction() as records:
            kept = records.bundle_files() if self._bundle is None else None
            bundle = Bundle.read(kept.__getitem__, str(self._store.path)) if kept else self._bundle
            encoder = Encoder(bundle or "default")
            self._require_same_code(records, encoder.bundle)
        encoder.threshold(self._fmr)  # refuses a rate that it has no threshold for
        return encoder

    def enroll(
        self,
        subject: str,
        images: ImageSource | Iterable[ImageSource],
        eye: str | None = None,
        *,
        add: bool = False,
    ) -> Enrollment:
        """Store captures of one eye: all of them, or none.

        An eye that is already enrolled is left as it is, unless `add` asks for more templates.
        """
        subject, eye, encoder = normalize(subject), check_eye_label(eye), self.encoder
        captures = encode_captures(encoder, images)
        with self._store.transaction(write=True) as records:
            self._require_same_code(records, encoder.bundle)
            own = records.templates_of(subject)
            enrolled_as = require_eye_is_free(encoder, captures, own, eye)
            self._require_nobody_else(self._index.gallery(records), captures, subject)
            known = {stored.template for stored in own}
            new = [each for each in captures if each not in known] if add or not enrolled_as else []
            if records.code_id() is None:
                records.keep_bundle(encoder.bundle)
            records.add(subject, enrolled_as or eye, new)
        return Enrollment(subject, enrolled_as or eye, len(new), len(own) + len(new))

    def verify(self, subject: str, image: ImageSource) -> Decision:
        """Is this the subject's eye?"""
        subject = normalize(subject)
        with self._store.transaction() as records:
            enrolled = records.templates_of(subject)
        if not enrolled:
            raise self._unknown(subject)
        try:
            probe = self.encoder.encode(image)
        except CaptureRejected as rejected:
            return Decision.retry(rejected.reason, subject)
        distances = [compare(probe, stored.template).distance for stored in enrolled]
        threshold = self.encoder.threshold(self._fmr / len(enrolled))
        if min(distances) <= threshold:
            return Decision("match", subject, min(distances), threshold)
        if math.inf in distances:
            return Decision.retry("too_little_overlap", subject)
        return Decision("no_match", subject, min(distances), threshold)

    def identify(self, image: ImageSource) -> Decision:
        """Whose eye is this? The threshold tightens as the store grows."""
        try:
            probe = self.encoder.encode(image)
        except CaptureRejected as rejected:
            return Decision.retry(rejected.reason)
        with self._store.transaction() as records:
            gallery = self._index.gallery(records)
            nearest, threshold = gallery.search(probe, top=2), self._search_threshold(gallery)
            if not nearest:
                return Decision.retry("too_little_overlap") if gallery else Decision("no_match")
            if sum(candidate.distance <= threshold for candidate in nearest) > 1:
                return Decision.retry("ambiguous")
            subject, distance = str(nearest[0].key), nearest[0].distance
            if distance <= threshold:  # and never looser than verifying that subject would be
                chances = len(records.templates_of(subject))
                threshold = min(threshold, self.encoder.threshold(self._fmr / chances))
        if distance <= threshold:
            return Decision("match", subject, distance, threshold)
        return Decision("no_match", None, distance, threshold)

    def subjects(self) -> list[Subject]:
        with self._store.transaction() as records:
            return records.subjects()

    def erase(self, subject: str) -> int:
        """Remove a subject, overwriting their templates in the file. Returns how many."""
        subject = normalize(subject)
        if not self._store.path.exists():
            raise self._unknown(subject)
        with self._store.transaction(write=True) as records:
            if not (erased := records.erase(subject)):
                raise self._unknown(subject)
            self._index = Index()  # from memory too
        return erased

    def _search_threshold(self, gallery: Gallery) -> float:
        return self.encoder.threshold(min(self._fmr, IDENTIFICATION_FPIR / max(len(gallery), 1)))

    def _require_nobody_else(
        self, gallery: Gallery, captures: list[Template], subject: str
    ) -> None:
        for capture in captures:
            for other, distance in gallery.search(capture, top=2):
                if other != subject and distance <= self._search_threshold(gallery):
                    raise EnrollmentConflict(f"This eye is already enrolled as {other!r}")

    def _require_same_code(self, records: Records, bundle: Bundle) -> None:
        kept, given = records.code_id(), bundle.manifest.code.id
        if kept not in (None, given):
            raise IrisError(
                f"The store {self._store.path} holds code {kept}, not the bundle's {given}"
            )

    def _unknown(self, subject: str) -> UnknownSubject:
        return UnknownSubject(f"Unknown subject {subject!r}: not enrolled in {self._store.path}")

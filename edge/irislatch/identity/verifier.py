"""Enroll people, and decide who is at the camera."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from irislatch.core.decision import DEFAULT_FMR, Decision, Enrollment
from irislatch.core.subject import Consent, Expiry, Subject, normalize
from irislatch.encoding.encoder import Encoder
from irislatch.identity.admin import Admin
from irislatch.identity.desk import Desk
from irislatch.identity.encoder_cache import Workbench
from irislatch.identity.enrollment import Terms
from irislatch.identity.eyes_to_enroll import Images, eye_label, read_captures
from irislatch.inference.bundle import BundleSource
from irislatch.matching.gallery import EXACT_UP_TO, Gallery
from irislatch.store.file import Store
from irislatch.store.index import Index
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.images import ImageSource

FEW = 32  # templates; comparing them pair by pair takes under a millisecond


class Verifier:
    """An enrollment store and the encoder that goes with it.

    `fmr` is a stranger's chance of passing one verification. `bundle` chooses the networks of a
    new store. Later, "default" means the store's own, and any other stands in for its copy of that
    code. `one_shot` suits a process that makes one
    call: it searches a small store without loading the kernels.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        fmr: float = DEFAULT_FMR,
        bundle: BundleSource | None = None,
        key_file: str | os.PathLike[str] | None = None,
        backend: str = "cpu",
        precision: str = "auto",
        one_shot: bool = False,
    ) -> None:
        self.store = Store(store, key_file)
        few = EXACT_UP_TO if one_shot else FEW
        index = Index(partial(Gallery, backend=backend, compile_above=few))
        new_encoder = partial(Encoder, backend=backend, precision=precision)
        self._bench = Workbench(self.store, index, bundle, new_encoder)
        self.desk = Desk(self._bench, fmr)

    def __enter__(self) -> "Verifier":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._bench.close()

    @property
    def admin(self) -> Admin:
        return Admin(self._bench, self.desk.actor)

    @property
    def encoder(self) -> Encoder:
        return self.desk.encoder

    def enroll(
        self,
        subject: str,
        images: Images | Mapping[str, Images],
        eye: str | None = None,
        *,
        consent: Consent | str | None = None,
        expires: Expiry | None = None,
        add: bool = False,
        replace: bool = False,
        allow_duplicate: bool = False,
    ) -> Enrollment:
        """Store captures of one eye, or of both as {"left": ..., "right": ...}.

        An eye that is already enrolled is left as it is, unless `add` or `replace` says otherwise.
        """
        subject = normalize(subject)
        terms = Terms(consent, expires, add, replace, allow_duplicate)
        return self.desk.enroll(subject, read_captures(self.encoder, images, eye_label(eye)), terms)

    def verify(self, subject: str, image: ImageSource) -> Decision:
        """Is this the subject's eye?"""
        return self.desk.decide(self.desk.probes(image), normalize(subject))

    def identify(self, image: ImageSource) -> Decision:
        """Whose eye is this? The threshold tightens as the store grows."""
        return self.desk.decide(self.desk.probes(image), None)

    def subject(self, subject: str) -> Subject:
        with self.store.reading() as records:
            return records.describe(self._bench.person(records, subject))

    def subjects(self) -> list[Subject]:
        with self.store.reading_at_length() as records:
            everyone = map(records.describe, records.people.after())
            return sorted(everyone, key=lambda each: each.subject)

    def erase(self, subject: str) -> int:
        """Remove a subject from every file of the store. Returns how many templates went."""
        return self.admin.erase(subject)

    def warm_up(self) -> None:
        """Pay for loading and compiling now, so that the first person does not."""
        from irislatch.matching.warm_up import warm_up

        warm_up()
        self.encoder.inspect(render_eye(0, Shot.random(0, (320, 240))).image)
        self._bench.load_index()

    def serving(self, actor: str) -> "Verifier":
        """For a caller who may be guessing: failures bring delays, and no ID is given away."""
        guarded = copy.copy(self)
        guarded.desk = replace(self.desk, actor=actor, is_guarded=True)
        return guarded

"""The one way in: Python, the commands, the service and the kiosk all enroll and decide here.

A public method normalizes the subject's ID. All that it calls takes the ID as it is.
"""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from irislatch.core.decision import DEFAULT_FMR, Decision, Enrollment
from irislatch.core.errors import (
    ATTACK_REASONS,
    CaptureRejected,
    EnrollmentConflict,
    Eye,
    IrisError,
    LockedOut,
    Reason,
)
from irislatch.core.memory import stop_collecting_what_is_loaded
from irislatch.core.subject import Consent, Expiry, Subject, normalize
from irislatch.datasets.manifest import Sample
from irislatch.encoding.encoder import Encoder
from irislatch.identity import bulk
from irislatch.identity.decide import compare_captures, decide
from irislatch.identity.encoder_cache import EncoderCache
from irislatch.identity.enrollment import ByEye, Enroller, log_refusal
from irislatch.identity.eyes_to_enroll import EyesToEnroll, Images, eye_label, read_eyes
from irislatch.identity.live_source import LiveSource
from irislatch.identity.options import EnrollOptions
from irislatch.identity.probe import Probe, Probes
from irislatch.identity.template_upgrade import upgrade_template
from irislatch.inference.bundle import BundleSource
from irislatch.matching.gallery import EXACT_UP_TO, Gallery
from irislatch.store.file import Store
from irislatch.store.index import Galleries, Index
from irislatch.store.records import Records
from irislatch.vision.images import ImageSource

if TYPE_CHECKING:
    from irislatch.identity.admin import Admin

FEW = 32  # templates; comparing them pair by pair takes under a millisecond


class Verifier:
    """An enrollment store and the encoder that goes with it.

    `fmr` is a stranger's chance of passing one verification. `bundle` chooses the networks of a
    new store. Later, "default" means the store's own, and any other stands in for its copy of that
    code. Without `liveness`, a picture of an eye passes for the eye. `one_shot` suits a process
    that makes one call: it searches a small store without loading the kernels.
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
        liveness: bool = True,
        one_shot: bool = False,
    ) -> None:
        if not isinstance(liveness, bool):  # a missing setting must not turn it off
            raise IrisError(f"liveness must be True or False, not {liveness!r}")
        self.store = Store(store, key_file)
        few = EXACT_UP_TO if one_shot else FEW
        self._index = Index(self.store, partial(Gallery, backend=backend, compile_above=few))
        new_encoder = partial(Encoder, backend=backend, precision=precision, liveness=liveness)
        self._encoders = EncoderCache(bundle, new_encoder)
        self._fmr = fmr
        self._actor = "local"
        self._may_be_guessing = False

    def __enter__(self) -> "Verifier":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()
        self._index.clear()
        self._encoders.close()

    def serving(self, actor: str) -> "Verifier":
        """For a caller who may be guessing: failures bring delays, and no ID is given away."""
        served = copy.copy(self)
        served._actor = actor
        served._may_be_guessing = True
        return served

    @property
    def admin(self) -> "Admin":
        from irislatch.identity.admin import Admin

        return Admin(self.store, self._index, self._encoders, self._actor)

    @property
    def encoder(self) -> Encoder:
        with self.store.reading() as records:
            return self._current_encoder(records)

    def verify(self, subject: str, image: ImageSource | LiveSource) -> Decision:
        """Is this the subject's eye?"""
        subject = normalize(subject)
        with self._logging_lockouts(subject):
            return self._decide(subject, image)

    def identify(self, image: ImageSource | LiveSource) -> Decision:
        """Whose eye is this? The threshold tightens as the store grows."""
        return self._decide(None, image)

    def compare(self, first: ImageSource, second: ImageSource) -> Decision:
        """Do two images show the same eye? Nothing is stored."""
        encoder = self.encoder
        threshold = encoder.threshold(self._fmr)
        return compare_captures(
            encoder.best_capture(first), encoder.best_capture(second), threshold
        )

    def enroll(
        self,
        subject: str,
        images: Images | Mapping[str, Images] | LiveSource,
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
        options = EnrollOptions(consent, expires, add, replace, allow_duplicate)
        eyes = self._eyes_to_enroll(subject, images, eye_label(eye))
        self._index.load()
        try:
            with self.store.writing(self._actor) as records:
                stored = list(
                    self._enroller(records).enroll(subject, eyes.probes, options).values()
                )
                templates = len(records.irises.labels(records.people.get(subject)))
        except EnrollmentConflict as conflict:
            with self.store.writing(self._actor) as records:
                log_refusal(records, subject, conflict)
            raise
        side = "both" if len(stored) > 1 else stored[0].label
        added = sum(each.added for each in stored)
        return Enrollment(subject, side, added, templates, eyes.refused)

    def enroll_all(
        self,
        samples: Sequence[Sample],
        *,
        consent: Consent | str | None = None,
        expires: Expiry | None = None,
        add: bool = False,
        allow_erased: bool = False,
    ) -> Iterator[bulk.EyeResult]:
        """Enroll a manifest's or a folder's samples, and yield a result for each eye."""
        # A repeat must not undo a later amendment or erasure.
        options = EnrollOptions(consent, expires, add, amend=False, allow_erased=allow_erased)
        for result in bulk.enroll_all(self.encoder, samples, partial(self._enroll_batch, options)):
            for failure in result.failures:
                self._log_attack(failure.subject, failure.reason)
            yield result

    def subject(self, subject: str) -> Subject:
        with self.store.reading() as records:
            return records.describe(records.people.get(normalize(subject)))

    def subjects(self) -> list[Subject]:
        with self.store.reading() as records:
            everyone = map(records.describe, records.people.after())
            return sorted(everyone, key=lambda each: each.subject)

    def erase(self, subject: str) -> int:
        """Remove a subject from every file of the store. Returns how many templates went."""
        return self.admin.erase(subject)

    def log_door_failure(self, match: Decision) -> None:
        with self.store.writing(self._actor) as records:
            person = records.people.find(match.subject) if match.subject else None
            records.audit.record("door", person, "failed")

    def warm_up(self) -> None:
        """Pay for loading and compiling now, so that the first person does not."""
        from irislatch.matching.warm_up import warm_up
        from irislatch.synthetic.eyes import Shot, render_eye

        warm_up()
        self.encoder.best_capture(render_eye(0, Shot.random(0, (320, 240))).image)
        self._index.load()
        stop_collecting_what_is_loaded()

    def _decide(self, subject: str | None, source: ImageSource | LiveSource) -> Decision:
        """Verify the subject, or with None identify."""
        with self.store.reading() as records:
            self._check_claim(records, subject)  # refuse now, before anyone stands at the camera
            encoder = self._current_encoder(records)
        galleries = {} if subject else self._index.load()

        if isinstance(source, LiveSource):
            probes = source.probes(encoder, partial(self._try_out, subject, galleries))
            if probes is None:
                return Decision.retry("no_eye", subject)
        else:
            probes = Probes([Probe(each) for each in encoder.captures(source)])

        with self.store.writing(self._actor) as records:
            self._check_claim(records, subject)  # again: racing attempts must not all get a chance
            encoders = self._encoders.by_code(records)
            galleries = {} if subject else self._index.galleries(records)
            finding = decide(probes, subject, records, encoders, galleries, self._fmr)
            if subject and self._may_be_guessing:
                finding = finding.as_for_an_unknown_id()
                if finding.decision.outcome == "no_match":
                    records.lockouts.fail(subject)
            answer = finding.with_doubt_as_retry()
            event = "verify" if subject else "identify"
            records.audit.record(event, finding.person, answer.outcome, answer.reason or "")
            if match := finding.match:
                records.lockouts.clear(match.person.details.subject)
                records.people.mark_used(match.person, records.clock.best_guess)
                upgrade_template(records, encoders, match, probes.chances)
        return answer

    def _try_out(self, subject: str | None, galleries: Galleries, probes: Probes) -> Decision:
        """A comparison off the record, to choose among a camera's frames."""
        with self.store.reading() as records:
            encoders = self._encoders.by_code(records)
            finding = decide(probes, subject, records, encoders, galleries, self._fmr)
        return finding.decision

    def _current_encoder(self, records: Records) -> Encoder:
        encoder = self._encoders.current(records)
        encoder.threshold(self._fmr)  # refuses a rate that it has no threshold for
        return encoder

    def _check_claim(self, records: Records, subject: str | None) -> None:
        """Raises LockedOut to a caller who may be guessing, and UnknownSubject to any other."""
        if subject and self._may_be_guessing:
            records.lockouts.require_open(subject)
        elif subject:
            records.irises.require_any_intact(records.people.get(subject))

    @contextmanager
    def _logging_lockouts(self, subject: str) -> Iterator[None]:
        try:
            yield
        except LockedOut:
            with self.store.writing(self._actor) as records:
                records.audit.record("verify", records.people.find_intact(subject), "locked")
            raise

    def _eyes_to_enroll(
        self, subject: str, images: Images | Mapping[str, Images] | LiveSource, eye: Eye
    ) -> EyesToEnroll:
        try:
            if isinstance(images, LiveSource):
                eyes = images.eyes_to_enroll(self.encoder, eye)
            else:
                eyes = read_eyes(self.encoder, images, eye)
        except CaptureRejected as rejected:
            self._log_attack(subject, rejected.reason)
            raise
        for refusal in eyes.refused:
            self._log_attack(subject, refusal.reason)
        return eyes

    def _log_attack(self, subject: str, reason: Reason | None) -> None:
        """Of an enrollment's refusals, only these say more than that a picture was poor."""
        if reason in ATTACK_REASONS:
            with self.store.writing(self._actor) as records:
                person = records.people.find_intact(subject)
                records.audit.record("enroll", person, "refused", reason)

    def _enroll_batch(
        self, options: EnrollOptions, people: dict[str, ByEye]
    ) -> dict[str, bulk.Outcome]:
        """With few syncs to disk. Each is checked against those before it."""
        outcomes: dict[str, bulk.Outcome] = {}

        def enroll(subject: str, records: Records) -> None:
            enroller = self._enroller(records)
            try:
                with records.savepoint():
                    outcomes[subject] = enroller.enroll(subject, people[subject], options)
            except IrisError as error:
                outcomes[subject] = error
                if isinstance(error, EnrollmentConflict):
                    log_refusal(records, subject, error)

        steps = [partial(enroll, subject) for subject in people]
        self.store.write_in_turns(self._actor, steps, self._index.load, undo=self._index.clear)
        return outcomes

    def _enroller(self, records: Records) -> Enroller:
        galleries = self._index.galleries(records)
        encoder = self._encoders.current(records)
        if not records.bundles.current():
            records.bundles.keep(encoder.bundle)
        return Enroller(records, encoder, self._encoders.by_code(records), galleries)

"""Three kiosks through random changes and mishaps, beside a model of what each has heard.

SITE_STEPS=100000 makes a long run of it.
"""

import io
import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from datetime import datetime, timezone
from itertools import permutations
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from irislatch import Encoder, EnrollmentConflict, IrisError, UnknownSubject, Verifier
from irislatch.identity.eyes_to_enroll import EyesToEnroll
from irislatch.identity.live_source import LiveSource
from irislatch.identity.merge.merger import Merger
from irislatch.identity.probe import Probe, Probes
from irislatch.store.clock import DAY

STEPS = int(os.environ.get("SITE_STEPS", "600"))
STEPS_PER_SITE = 100
EYES = (None, "left", "right", "unknown")  # as `drop` takes them
IDS = "abcd"
HUMANS = range(8)
SIDES = ("left", "right")


class Event(NamedTuple):
    number: int
    kind: str  # enroll, eye, expiry, erase or drop
    subject: str
    enrollment: bytes
    value: object  # a human, or an expiry
    after: frozenset  # the numbers of the events that its kiosk had heard of


def enrollments(events):
    """The first event of each that is neither erased nor dropped."""
    for first in (each for each in events if each.kind == "enroll"):
        erasures = {e.number for e in events if e.kind == "erase" and e.subject == first.subject}
        if erasures <= first.after and not standing(events, first, "drop"):
            yield first


def history(events, first, *kinds):
    return [each for each in events if each.kind in kinds and each.enrollment == first.enrollment]


def standing(events, first, *kinds):
    own = history(events, first, *kinds)
    return [each for each in own if not any(each.number in later.after for later in own)]


def ends(expiries, own, now):
    """Has one of these passed, that none of an enrollment's own expiries was set after?"""
    passed = (each for each in expiries if each.value and each.value <= now)
    return any(all(each.number not in later.after for later in own) for each in passed)


def admitted(events, now):
    """The model: who should pass as whom, by these events. Yields (subject, human).

    The expiry of another enrollment of the ID counts too, even if that one was purged.
    """
    living = list(enrollments(events))
    for first in living:
        of_the_id = (each for each in living if each.subject == first.subject)
        expiries = [e for each in of_the_id for e in standing(events, each, "expiry")]
        if not ends(expiries, history(events, first, "expiry"), now):
            for each in standing(events, first, "enroll", "eye"):
                yield first.subject, each.value


def has_other_side(events, enrollment, eye):
    """Could anything live on, if this were dropped?"""

    def humans(first):
        return {each.value for each in history(events, first, "enroll", "eye")}

    living = {each.enrollment: each for each in enrollments(events)}
    ours = living.pop(enrollment)
    if eye:
        return len(history(events, ours, "eye")) > 1
    return any(
        each.subject == ours.subject or humans(each) & humans(ours) for each in living.values()
    )


class Shown(LiveSource):
    """Eyes that are encoded already."""

    def __init__(self, eyes):
        self.eyes = eyes

    def eyes_to_enroll(self, encoder, eye):
        return EyesToEnroll({side: [probe] for side, probe in self.eyes.items()})

    def probes(self, encoder, try_out):
        self.passed = {key for key, probe in self.eyes.items() if try_out(Probes([probe]))}


class Site:
    def __init__(self, folder, rng, clock, eyes, site_key, bundle):
        self.folder, self.rng, self.clock, self.eyes = folder, rng, clock, eyes
        self.site_key, self.bundle = site_key, bundle
        self.now = 1.8e9
        self.events, self.backups, self.files = 0, [], 0
        self.contested = set()  # IDs that were in a conflict, and so may be shut out
        self.counts = Counter()
        self.kiosks = [self.new_kiosk(set()) for _ in range(3)]
        for kiosk in self.kiosks:
            self.at(kiosk).admin.set_up()

    def new_path(self):
        self.files += 1
        return self.folder / f"{self.files}.db"

    def new_kiosk(self, heard):
        verifier = Verifier(self.new_path(), bundle=self.bundle)
        return SimpleNamespace(verifier=verifier, heard=set(heard), offset=0, is_on=True)

    def at(self, kiosk):
        self.clock.now = self.now + kiosk.offset
        return kiosk.verifier

    def note(self, kiosk, kind, subject, enrollment, value=None):
        self.events += 1
        # After a conflict, the kiosk may have left the other side's eye out, and not replace it.
        is_unsure = kind == "eye" and subject in self.contested
        after = frozenset(e.number for e in kiosk.heard if not (is_unsure and e.kind == "eye"))
        kiosk.heard.add(Event(self.events, kind, subject, enrollment, value, after))

    def someone(self, kiosk):
        with self.at(kiosk).store.reading() as records:
            people = list(records.people.after())
        if not people:
            raise UnknownSubject
        person = self.rng.choice(people)
        return person.details.subject, person.enrollment

    def some_expiry(self):
        days = self.rng.choice([None, None, -1, 2.5, 20.5, 300.5])
        if days is None:
            return None, "never"
        return self.now + days * DAY, datetime.fromtimestamp(self.now + days * DAY, timezone.utc)

    def show(self, human, *labels):
        return Shown(
            {label: self.eyes[human, "right" if label == "right" else "left"] for label in labels}
        )

    def enroll(self, kiosk):
        subject, human = self.rng.choice(IDS), self.rng.choice(HUMANS)
        verifier = self.at(kiosk)
        if subject in {each.subject for each in verifier.subjects()}:
            self.enroll_again(kiosk, subject, human)
            return
        moment, expiry = self.some_expiry()
        labels = self.rng.choice([["unknown"], ["left"], SIDES])
        verifier.enroll(subject, self.show(human, *labels), expires=expiry)
        with verifier.store.reading() as records:
            enrollment = records.people.get(subject).enrollment
        self.note(kiosk, "enroll", subject, enrollment, human)
        self.note(kiosk, "expiry", subject, enrollment, moment)

    def enroll_again(self, kiosk, subject, human):
        """Mostly a mistyped ID, which is refused. The owner may give their eye its side, though."""
        before = kiosk.verifier.subject(subject).eyes
        kiosk.verifier.enroll(subject, self.show(human, self.rng.choice(SIDES)))
        if before == ("unknown",) and kiosk.verifier.subject(subject).eyes == ("left",):
            with kiosk.verifier.store.reading() as records:
                self.note(kiosk, "eye", subject, records.people.get(subject).enrollment, human)

    def replace_eyes(self, kiosk):
        subject, enrollment = self.someone(kiosk)
        choices = {("unknown",): [["unknown"], ["left"]], ("left",): [["left"]]}
        labels = self.rng.choice(choices.get(kiosk.verifier.subject(subject).eyes, [SIDES]))
        human = self.rng.choice(HUMANS)
        kiosk.verifier.enroll(subject, self.show(human, *labels), replace=True)
        self.note(kiosk, "eye", subject, enrollment, human)

    def set_expiry(self, kiosk):
        subject, enrollment = self.someone(kiosk)
        moment, expiry = self.some_expiry()
        kiosk.verifier.admin.amend(subject, expires=expiry)
        self.note(kiosk, "expiry", subject, enrollment, moment)

    def set_consent(self, kiosk):
        kiosk.verifier.admin.amend(self.someone(kiosk)[0], consent=f"v{self.rng.randrange(99)}")

    def erase(self, kiosk):
        subject, enrollment = self.someone(kiosk)
        kiosk.verifier.erase(subject)
        self.note(kiosk, "erase", subject, enrollment)

    def drop(self, kiosk):
        """Mostly someone with no conflict, which is refused."""
        self.try_to_drop(kiosk, *self.someone(kiosk), self.rng.choice([None, None, "left"]))

    def try_to_drop(self, kiosk, subject, enrollment, eye):
        try:
            self.at(kiosk).admin.drop(subject, eye)
        except IrisError:
            self.counts["not dropped"] += 1
            return False
        assert has_other_side(kiosk.heard, enrollment, eye), "only a side of a conflict is dropped"
        if not eye:
            self.note(kiosk, "drop", subject, enrollment)
        self.counts["dropped"] += 1
        return True

    def give_up_a_side(self, kiosk):
        with self.at(kiosk).store.reading() as records:
            people = list(records.people.after())
        sides = [(each.details.subject, each.enrollment, eye) for each in people for eye in EYES]
        return any(self.try_to_drop(kiosk, *side) for side in sides)

    def jump_clock(self, kiosk):
        kiosk.offset = self.rng.choice([0, 0, 0, 120 * DAY, 2000 * DAY, 10 * DAY - self.now])

    def switch(self, kiosk):
        kiosk.is_on = not kiosk.is_on
        kiosk.verifier.close()

    def wait(self, _):
        for _ in range(self.rng.choice([1, 1, 12])):
            self.now += 3 * DAY
            for kiosk in self.kiosks:
                if kiosk.is_on:
                    self.at(kiosk).admin.purge_what_is_due()

    def back_up(self, kiosk):
        self.at(kiosk).admin.backup(path := self.new_path())
        key = shutil.copy(kiosk.verifier.store.key_file, f"{path}.key")
        self.backups = [*self.backups[-3:], (path, key, set(kiosk.heard))]

    def restore(self, kiosk):
        if self.backups:
            path, key, heard = self.rng.choice(self.backups)
            self.took(
                kiosk, heard, self.at(kiosk).admin.restore(path, key_file=key, onto_empty=True)
            )

    def swap_device(self, kiosk):
        """For a new one with an old backup, or with a copy of some kiosk's disk."""
        if self.backups:
            path, key, heard = self.rng.choice(self.backups)
            kiosk.verifier.close()
            vars(kiosk).update(vars(self.new_kiosk(heard)))
            if self.rng.random() < 0.5:
                self.at(kiosk).admin.restore(path, key_file=key, onto_empty=True)
            else:
                shutil.copy(path, kiosk.verifier.store.path)
                shutil.copy(key, kiosk.verifier.store.key_file)

    def change_key(self, kiosk):
        self.at(kiosk).admin.rekey()

    def sync(self, kiosk):
        self.send(self.rng.choice([each for each in self.kiosks if each is not kiosk]), kiosk)

    def send(self, source, target):
        position = self.at(target).admin.position()
        admin, file = self.at(source).admin, io.BytesIO()
        admin.export_changes(file, self.site_key, admin.read_by(position))
        admin = self.at(target).admin
        if self.rng.random() < 0.1:
            with pytest.MonkeyPatch.context() as patch, suppress(ZeroDivisionError):
                name = self.rng.choice(["_take_person", "_take_absence", "_finish"])
                patch.setattr(Merger, name, lambda *_: 1 / 0)  # the power fails
                admin.import_changes(io.BytesIO(file.getvalue()), self.site_key)
        report = admin.import_changes(io.BytesIO(file.getvalue()), self.site_key)
        assert report.missing_since is None
        self.took(target, source.heard, report)
        return report

    def took(self, kiosk, heard, report):
        kiosk.heard |= heard
        self.contested |= {each.subject for each in report.conflicts}
        self.counts["conflicts"] += len(report.conflicts)

    def check(self, kiosk):
        verifier, passing = self.at(kiosk), set()
        for each in verifier.subjects():
            verifier.verify(each.subject, everyone := Shown(self.eyes))
            humans = {human for human, _ in everyone.passed}
            assert len(humans) <= 1, "no ID has two people"
            passing |= {(each.subject, human) for human in humans}
        expected = set(admitted(kiosk.heard, self.now))
        assert passing <= expected, "nobody passes who is known to be revoked, replaced or erased"
        if kiosk.offset == 0:
            excused = self.contested | self.may_have_lost_a_new_eye(kiosk)
            excused |= self.may_keep_another_s_expiry(kiosk)
            owed = {each for each in expected if each[0] not in excused}
            assert passing >= owed, "nobody valid is lost"
            self.counts["owed"] += len(owed)

    def may_have_lost_a_new_eye(self, kiosk):
        """The kiosk that replaced it may have purged the only copy, not knowing of a renewal."""
        replaced = {each.enrollment for each in kiosk.heard if each.kind == "eye"}
        expiries = (each for each in kiosk.heard if each.kind == "expiry" and each.value)
        ended = (each for each in expiries if each.value + 30 * DAY < self.now)
        return {each.subject for each in ended if each.enrollment in replaced}

    def may_keep_another_s_expiry(self, kiosk):
        """It holds until the date is set again, though that other was renewed or dropped since."""
        heard = kiosk.heard
        expiries = [each for each in heard if each.kind == "expiry"]
        return {
            first.subject
            for first in enrollments(heard)
            if ends(
                (
                    e
                    for e in expiries
                    if e.subject == first.subject and e.enrollment != first.enrollment
                ),
                history(heard, first, "expiry"),
                self.now,
            )
        }

    def step(self):
        acts, odds = zip(*ODDS.items(), strict=True)
        (act,) = self.rng.choices(acts, odds)
        kiosk = self.rng.choice(self.kiosks)
        with suppress(UnknownSubject, EnrollmentConflict):
            act(self, kiosk)
            self.counts[act.__name__] += 1
        self.check(kiosk)

    def settle(self):
        """An operator puts the clocks right, syncs, and gives up one side of each conflict."""
        for kiosk in self.kiosks:
            kiosk.offset = 0
            self.at(kiosk).admin.purge(trust_clock=True)
        for _ in range(12):
            before = [kiosk.verifier.subjects() for kiosk in self.kiosks]
            for source, target in permutations(self.kiosks, 2):
                if self.send(source, target).conflicts:
                    self.give_up_a_side(target)
            if before == [kiosk.verifier.subjects() for kiosk in self.kiosks]:
                break
        assert before[0] == before[1] == before[2], "they converge"
        for kiosk in self.kiosks:
            self.check(kiosk)
            kiosk.verifier.close()


ODDS = {
    Site.enroll: 14,
    Site.sync: 30,
    Site.set_expiry: 12,
    Site.set_consent: 5,
    Site.replace_eyes: 4,
    Site.erase: 4,
    Site.drop: 2,
    Site.give_up_a_side: 2,
    Site.jump_clock: 6,
    Site.switch: 4,
    Site.wait: 8,
    Site.back_up: 4,
    Site.restore: 4,
    Site.swap_device: 2,
    Site.change_key: 1,
}


def test_three_kiosks_agree_with_the_model(tmp_path, clock, eye, site_key, monkeypatch):
    encoder = Encoder()
    # The stores get no real networks, as hashing and sending those would be most of the time.
    bundle = encoder.bundle.with_networks(dict.fromkeys(encoder.bundle.networks, b""))
    encoder.bundle = bundle
    monkeypatch.setattr("irislatch.identity.verifier.Encoder", lambda *_, **__: encoder)
    monkeypatch.setattr("irislatch.store.file.PAUSE_SECONDS", 0)
    eyes = {
        (human, side): Probe(encoder.best_capture(eye(2 * human + number)))
        for human in HUMANS
        for number, side in enumerate(SIDES)
    }
    counts = Counter()
    for seed in range(int(os.environ.get("SITE_SEED", "0")), 10**9)[: STEPS // STEPS_PER_SITE]:
        print("seed", seed)
        (folder := tmp_path / str(seed)).mkdir()
        site = Site(folder, random.Random(seed), clock, eyes, site_key, bundle)
        for _ in range(STEPS_PER_SITE):
            site.step()
        site.settle()
        counts += site.counts
        shutil.rmtree(folder)
    print(counts)
    assert counts.keys() >= {
        "conflicts",
        "owed",
        "dropped",
        "not dropped",
        *(act.__name__ for act in ODDS),
    }

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers.codes import random_template
from helpers.stores import plant
from irislatch import (
    CaptureRejected,
    EnrollmentConflict,
    IrisError,
    Template,
    UnknownSubject,
    Verifier,
)
from irislatch.store.irises import Irises
from irislatch.vision.images import read_gray

BLANK = np.zeros((480, 640), np.uint8)


def test_the_three_outcomes(verifier, eye):
    verifier.enroll("s-1", [eye(1), eye(1, 1)], eye="left")
    decisions = [verifier.verify("s-1", probe) for probe in (eye(1, 2), eye(2), BLANK)]
    assert [decision.outcome for decision in decisions] == ["match", "no_match", "retry"]
    assert list(map(bool, decisions)) == [True, False, False]
    assert decisions[2].advice


def test_enrolling_needs_a_sharper_picture_than_verifying(verifier, eye):
    soft = eye(1, 1, blur=4)
    with pytest.raises(CaptureRejected, match="blurred"):
        verifier.enroll("s-1", soft)
    verifier.enroll("s-1", eye(1))
    assert verifier.verify("s-1", soft)


def test_identify(verifier, eye):
    assert verifier.identify(eye(1)).outcome == "no_match"
    for number in (1, 2, 3):
        verifier.enroll(f"s-{number}", eye(number))
    assert verifier.identify(eye(2, 1)).subject == "s-2"
    stranger = verifier.identify(eye(4))
    assert (stranger.outcome, stranger.subject) == ("no_match", None)
    assert verifier.identify(BLANK).outcome == "retry"


def test_two_subjects_that_pass_mean_retry(verifier, store, encoder, eye):
    verifier.enroll("s-1", eye(1))
    plant(store, "twin", [encoder.encode(eye(1, 1))])
    decision = verifier.identify(eye(1, 2))
    assert (decision.outcome, decision.reason, decision.subject) == ("retry", "ambiguous", None)


def test_too_little_overlap_means_retry(verifier, store, encoder, eye):
    template = encoder.encode(eye(1))
    plant(
        store,
        "s-1",
        [Template(template.code, template.mask & (np.arange(128) < 8), template.format)],
    )
    assert verifier.verify("s-1", eye(1)).reason == "too_little_overlap"
    assert verifier.identify(eye(1)).reason == "too_little_overlap"


def test_every_template_counts_against_the_false_match_budget(verifier, store, encoder, eye):
    verifier.enroll("s-1", [eye(1), eye(1, 1)])
    assert verifier.verify("s-1", eye(1)).threshold == encoder.threshold(1e-6 / 2)
    assert verifier.identify(eye(1)).threshold == encoder.threshold(1e-6 / 2)
    rng, format = np.random.default_rng(0), encoder.bundle.manifest.code
    plant(store, "crowd", [random_template(rng, format) for _ in range(998)])
    assert verifier.identify(eye(1)).threshold == encoder.threshold(1e-4 / 1000)


def test_failures_leave_no_trace(verifier, store, eye):
    def fail_in_every_way():
        for images, error, cause in [
            ([eye(2), BLANK], CaptureRejected, "image 2: no eye"),
            ([eye(2), eye(3)], CaptureRejected, "captures disagree"),
            ([eye(2), "nowhere.png"], IrisError, "nowhere.png"),
            ([], IrisError, "1 to 32 images"),
        ]:
            with pytest.raises(error, match=cause):
                verifier.enroll("s-2", images)
        with pytest.raises(UnknownSubject, match="s-2"):
            verifier.verify("s-2", eye(2))
        with pytest.raises(UnknownSubject, match="s-2"):
            verifier.erase("s-2")

    fail_in_every_way()
    assert not store.exists()
    verifier.enroll("s-1", eye(1))
    before = verifier.subjects(), verifier.admin.audit()
    fail_in_every_way()
    assert (verifier.subjects(), verifier.admin.audit()) == before


def test_an_enrollment_is_one_transaction(verifier, eye, monkeypatch):
    add = Irises.add

    def add_then_fail(*arguments):
        add(*arguments)
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Irises, "add", add_then_fail)
        with pytest.raises(IrisError, match="disk is full"):
            verifier.enroll("s-1", [eye(1), eye(1, 1)])
    assert verifier.subjects() == []
    assert verifier.enroll("s-1", eye(1)).added == 1


def test_enrolling_again(verifier, eye):
    verifier.enroll("s-1", eye(1), "left")
    assert verifier.enroll("s-1", eye(1, 1)).added == 0
    assert verifier.enroll("s-1", [eye(1), eye(1, 1)], add=True).added == 1
    assert verifier.enroll("s-1", eye(2), "right", add=True).templates == 3
    assert verifier.subjects()[0].eyes == ("left", "right")
    assert verifier.verify("s-1", eye(2, 1))


@pytest.mark.parametrize(
    ("subject", "identity", "side", "cause"),
    [
        ("s-1", 2, "left", "different eye"),
        ("s-1", 2, None, "different eye"),
        ("s-1", 1, "right", "the left eye"),
        ("s-2", 1, "right", "already enrolled as 's-1'"),
    ],
)
def test_conflicts_are_refused(verifier, eye, subject, identity, side, cause):
    verifier.enroll("s-1", eye(1), "left")
    with pytest.raises(EnrollmentConflict, match=cause):
        verifier.enroll(subject, eye(identity, 1), side, add=True)
    assert [each.templates for each in verifier.subjects()] == [1]


def test_racing_enrollments_of_one_eye_admit_one(store, eye):
    def enroll(subject):
        with Verifier(store) as verifier:
            return verifier.enroll(subject, picture)

    picture = eye(1)
    with ThreadPoolExecutor(4) as pool:
        errors = [job.exception() for job in [pool.submit(enroll, name) for name in "abcd"]]
    assert [isinstance(each, EnrollmentConflict) for each in errors if each] == [True] * 3


def test_a_mirrored_eye_is_a_duplicate(verifier, eye):
    verifier.enroll("s-1", eye(1), "left")
    mirrored = read_gray(eye(1, 1))[:, ::-1]
    assert not verifier.identify(mirrored)
    for subject, cause in (("s-2", "already enrolled as 's-1'"), ("s-1", "the left eye")):
        with pytest.raises(EnrollmentConflict, match=cause):
            verifier.enroll(subject, mirrored, "right")


def test_a_duplicate_can_be_allowed_on_the_record(verifier, eye):
    verifier.enroll("s-1", eye(1))
    assert verifier.enroll("s-2", eye(1, 1), allow_duplicate=True).added == 1
    assert ("duplicate_override", "s-2") in [(e.event, e.subject) for e in verifier.admin.audit()]


def test_replacing_an_eye_keeps_the_other(verifier, store, eye):
    verifier.enroll("s-1", eye(1))
    verifier.enroll("s-1", eye(1, 1), "left")
    verifier.enroll("s-1", eye(2), "right", add=True)
    with pytest.raises(IrisError, match="which eye"):
        verifier.enroll("s-1", eye(3), replace=True)
    with pytest.raises(EnrollmentConflict):
        verifier.enroll("s-1", eye(2), "left", replace=True)
    assert verifier.identify(eye(1, 1))
    with Verifier(store) as other:
        other.enroll("s-1", eye(3), "left", replace=True)
    assert [bool(verifier.identify(eye(n, 1))) for n in (1, 2, 3)] == [False, True, True]


def test_a_conflict_on_the_second_eye_leaves_no_trace_of_the_first(verifier, eye):
    verifier.enroll("s-1", eye(1))
    with pytest.raises(EnrollmentConflict):
        verifier.enroll("s-2", {"left": eye(2), "right": eye(1, 1)})
    with pytest.raises(EnrollmentConflict, match="the left eye"):
        verifier.enroll("s-2", {"left": eye(2), "right": eye(2, 1)})
    verifier.enroll("s-3", eye(3))
    assert [verifier.identify(eye(n, 1)).subject for n in (2, 3)] == [None, "s-3"]


def test_subject_ids_are_text(verifier, eye):
    verifier.enroll(" Zoe\u0308 ", eye(1))
    verifier.enroll("007", eye(2))
    verifier.enroll("'; DROP TABLE templates; --", eye(3))
    assert [each.subject for each in verifier.subjects()] == [
        "'; DROP TABLE templates; --",
        "007",
        "Zoë",
    ]
    assert verifier.verify("Zoë", eye(1, 1))
    for bad in ("", "  ", "a\nb", "\x1b[2J", "x" * 201, 7):
        with pytest.raises(IrisError, match="subject ID"):
            verifier.enroll(bad, eye(4))

"""Several frames as one template: by itself, at the camera, and in `evaluate`."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from helpers.cameras import write_film
from helpers.stores import QUIET
from irislatch import CaptureRejected, Encoder, EnrollmentConflict, Template, Verifier, compare
from irislatch.core.settings import Settings
from irislatch.datasets.manifest import Sample, write_manifest
from irislatch.encoding.averaging import average
from irislatch.evaluation.accuracy import evaluate as evaluation
from irislatch.evaluation.accuracy import visits
from irislatch.identity.probe import Probe
from irislatch.kiosk.frames import with_earlier
from irislatch.kiosk.kiosk import Kiosk
from irislatch.vision.images import read_gray

HELD = 5  # frames of a film, which is as long as the camera waits between two looks


@pytest.fixture
def verifier(store):
    """These films are a few stills."""
    with Verifier(store, liveness=False) as verifier:
        yield verifier


@pytest.fixture
def grainy(eye):
    """Three noisy frames of one eye, each with its own tilt."""
    return [eye(1, seed=seed, tilt=tilt, noise=6) for seed, tilt in enumerate((0, 9, -9), 1)]


@pytest.fixture
def kiosk(tmp_path):
    def showing(verifier, *pictures, held=HELD):
        folder = write_film(tmp_path, *(each for each in pictures for _ in range(held)))
        return Kiosk(verifier, Settings(camera=str(folder)))

    return showing


def enroll(verifier, subject, kiosk):
    return verifier.enroll(subject, kiosk.attempt())


def samples_of(subject, *paths):
    return [Sample(path, subject, "left") for path in paths]


@pytest.mark.parametrize("bundle", ["default", "paper"])
def test_an_average_is_nearer_to_the_eye_than_any_of_its_frames(bundle, eye, grainy):
    encoder = Encoder(bundle)
    clean, frames = encoder.encode(eye(1)), list(map(encoder.inspect, grainy))
    averaged = average(encoder, frames[0], frames[1:])
    nearest = min(compare(each.template, clean).distance for each in frames)
    assert compare(averaged, clean).distance < nearest
    assert compare(averaged, encoder.encode(eye(2))).distance > encoder.threshold(1e-3)


def test_a_repeated_frame_adds_nothing(encoder, eye):
    frame = encoder.inspect(eye(1))
    averaged = average(encoder, frame, [frame] * 7)
    assert np.mean(averaged.code != frame.template.code) < 0.001
    assert np.mean(averaged.mask != frame.template.mask) < 0.001


def test_what_a_frame_could_not_see_has_no_weight(encoder, eye):
    frame = encoder.inspect(eye(1))
    hidden = frame._replace(features=-9 * frame.features, visible=0 * frame.visible)
    assert compare(average(encoder, frame, [hidden, frame]), frame.template).distance < 0.01


def test_only_good_frames_of_the_same_eye_are_averaged(encoder, eye):
    first, again, other = map(encoder.inspect, (eye(1), eye(1, 1), eye(2)))
    blurred = again._replace(quality=again.quality._replace(blur=1))
    assert average(encoder, first, [other, blurred]) == first.template
    assert average(encoder, blurred, [first]) == blurred.template
    assert average(encoder, first, [other, again]) == average(encoder, first, [again])
    assert average(encoder, first, [again]) != first.template


def test_a_frame_that_matches_two_eyes_does_not_join_them(encoder, eye):
    one, other = encoder.inspect(eye(1)), encoder.inspect(eye(2))
    code, mask = one.template.code.copy(), one.template.mask.copy()
    code[0], mask[0] = other.template.code[0], other.template.mask[0]
    between = one._replace(template=Template(code, mask, one.template.format))
    for each in (one, other):
        assert compare(between.template, each.template).distance < encoder.threshold()
    assert average(encoder, between, [one, other]) == average(encoder, between, [one])


def test_frames_of_the_other_side_are_never_averaged(encoder, eye):
    left, right, again = (
        Probe(encoder.best_capture(eye(1, take))._replace(eye=side))
        for take, side in enumerate(["left", "right", "left"])
    )
    assert with_earlier(left, [right]).template(encoder) == left.template(encoder)
    assert with_earlier(left, [again]).template(encoder) != left.template(encoder)


@pytest.mark.parametrize("bundle", ["default", "paper"])
@pytest.mark.parametrize("subject", ["s-1", None])
def test_an_attempt_passes_by_an_average_in_any_code_of_the_store(
    store, kiosk, eye, monkeypatch, bundle, subject
):
    with Verifier(store, bundle=bundle) as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(store, liveness=False) as verifier:
        picture, rng = read_gray(eye(1)), np.random.default_rng(0)
        frames = [rng.normal(picture, 6).clip(0, 255).astype(np.uint8) for _ in range(2)]
        limit = min(verifier.verify("s-1", each).distance for each in frames) * 0.95
        verifier.admin.upgrade("default")
        real = Encoder.threshold
        monkeypatch.setattr(
            Encoder, "threshold", lambda self, fmr=1e-6: limit if fmr < 1e-6 else real(self, fmr)
        )
        for shown in ([frames[0]] * 2, [frames[1]] * 2):
            assert not kiosk(verifier, *shown).decide(verifier, subject).decision
        assert kiosk(verifier, *frames).decide(verifier, subject).decision.subject == "s-1"


def test_an_eyes_first_frame_decides_alone(verifier, kiosk, eye):
    verifier.enroll("s-1", eye(1))
    alone = verifier.verify("s-1", eye(1, 1)).distance
    for shown in ([eye(1, 1), *[eye(1)] * 9], [eye(2), eye(1, 1)]):
        decision = kiosk(verifier, *shown, held=1).decide(verifier, "s-1").decision
        assert (decision.outcome, decision.distance) == ("match", pytest.approx(alone, abs=0.02))


def test_an_enrollment_keeps_the_average(verifier, kiosk, eye, grainy):
    assert enroll(verifier, "s-1", kiosk(verifier, *grainy)).added == 3
    clean = verifier.encoder.encode(eye(1))
    nearest = min(compare(verifier.encoder.encode(each), clean).distance for each in grainy)
    assert verifier.verify("s-1", eye(1)).distance < 0.8 * nearest
    mirrored = [read_gray(each)[:, ::-1] for each in grainy]
    with pytest.raises(EnrollmentConflict, match="'s-1'"):
        enroll(verifier, "alias", kiosk(verifier, *mirrored))


@pytest.mark.parametrize("eyes", [(1, 1, 1, 2, 2), (1, 2, 1, 2, 1), (1, 2, 3), (1, 1, 2, 3)])
def test_two_people_in_one_enrollment_are_refused(verifier, kiosk, eye, eyes):
    shown = [eye(identity, seed=seed) for seed, identity in enumerate(eyes)]
    with pytest.raises(CaptureRejected) as refused:
        enroll(verifier, "s-1", kiosk(verifier, *shown))
    assert refused.value.reason == "captures_disagree"


def test_one_stray_frame_is_left_out_of_an_enrollment(verifier, kiosk, eye, grainy):
    assert enroll(verifier, "s-1", kiosk(verifier, eye(2), *grainy)).added == 3
    assert verifier.verify("s-1", eye(1))
    assert verifier.verify("s-1", eye(2)).distance > verifier.encoder.threshold(1e-3)


def test_a_visit_is_scored_as_the_camera_decides(verifier, kiosk, encoder, eye, grainy):
    tried = [eye(1, 1), eye(1, 2)]
    enroll(verifier, "s-1", kiosk(verifier, *grainy))
    decision = kiosk(verifier, *tried).decide(verifier, "s-1").decision
    visit = visits.visit(encoder, [Probe(encoder.best_capture(each)) for each in grainy + tried])
    distance = min(compare(visit.tried[0], each).distance for each in visit.enrolled)
    assert decision.threshold == visits.threshold(encoder, visit)
    assert decision.distance == pytest.approx(distance, abs=0.02)


def test_evaluate_reports_the_error_per_visit(cli, eye, tmp_path):
    def takes(identity, seeds):
        return [eye(identity, seed=seed) for seed in seeds]

    samples = [
        *samples_of("good", *takes(1, range(5))),
        *samples_of("blinks", *takes(2, range(4)), eye(2, openness=0)),
        *samples_of("few", *takes(3, range(4))),
        *samples_of("good again", *takes(1, range(5, 10))),
    ]
    write_manifest(tmp_path / "set.csv", samples)
    found = json.loads(cli("evaluate", "set.csv", "--json").out)["per_visit"]
    # Five images make 20 visits, and the blink is among those enrolled in 12.
    assert found == {
        "error": pytest.approx(12 / 60, abs=0.02),
        "eyes": 3,
        "visits": pytest.approx(60, abs=2),
        "failed": found["not_enrolled"],
        "not_enrolled": pytest.approx(12, abs=1),
        "stranger_visits": 6,
        "strangers_passed": 2,
    }
    write_manifest(tmp_path / "set.csv", samples[6:14])
    assert "not measured: needs 5 images of an eye" in cli("evaluate", "set.csv").out
    assert json.loads(cli("evaluate", "set.csv", "--json").out)["per_visit"] is None


def test_a_visit_fails_if_no_tried_capture_matches(encoder, eye, grainy):
    def passes(*tried):
        frames = [Probe(encoder.best_capture(each)) for each in (*grainy, *tried)]
        return visits.passes(encoder, visits.visit(encoder, frames))

    blink = eye(1, openness=0)
    assert passes(blink, eye(1))
    assert not passes(blink, blink)
    assert not passes(eye(2), eye(2, 1))


def test_an_eye_in_several_groups_is_no_stranger_to_itself_on_any_machine(
    encoder, eye, monkeypatch
):
    def remotely(work, items):
        for item in items:
            sent_work, sent_item = pickle.loads(pickle.dumps((work, item)))
            yield pickle.loads(pickle.dumps(sent_work(sent_item)))

    monkeypatch.setattr(evaluation, "GROUP", 9)
    monkeypatch.setattr(evaluation, "SHARD", 5)
    samples = samples_of("many", *(eye(1, seed=seed) for seed in range(10)))
    samples.insert(3, replace(samples[0], path=eye(2), subject="other"))
    here = evaluation.evaluate(encoder, samples, QUIET, map)
    assert (here.per_visit.eyes, here.per_visit.failed, here.per_visit.stranger_visits) == (1, 0, 0)
    assert here.accuracy.false_matches_at_default == here.accuracy.fnmr_at_default == 0
    assert evaluation.evaluate(encoder, samples, QUIET, remotely).to_json() == here.to_json()

"""What one picture gives away: a print, a screen, a patterned lens or a blend."""

import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.paths import DATA
from helpers.serving import running
from helpers.stores import flip_a_bit
from irislatch import CaptureRejected, Verifier, compare
from irislatch.datasets.manifest import Sample
from irislatch.synthetic.eyes import as_print, render_eye
from irislatch.vision.attacks import AttackScores
from irislatch.vision.images import read_gray

Y, X = np.indices((480, 640), np.float32)
LIVE = AttackScores(
    picture=-9, lens=-6, blend=-7, noise=-7, paleness=0.1, dullness=0, has_pattern=False
)


def with_cut_out_pupil(identity):
    image, boundaries, _ = render_eye(identity)
    return np.where(boundaries.pupil.cover(X, Y) > 0.5, image, as_print(image))


def on_a_screen(identity):
    gaps = 1 + 0.1 * (np.cos(1.7 * X) + np.cos(1.7 * Y))
    return np.uint8((50 + 0.6 * render_eye(identity).image) * gaps)


def behind_a_lens(identity):
    """Everyone's has the same dark dots, in spokes."""
    image, (_, iris), visible = render_eye(identity)
    reach, angle = cv2.cartToPolar(X - iris.x, Y - iris.y)
    spokes = np.interp(angle, np.linspace(0, 7, 90), np.random.default_rng(0).uniform(0, 1, 90))
    dots = (np.cos(1.2 * X) + np.cos(1.2 * Y) > 1 - 1.5 * spokes) & (reach > 0.55 * iris.radius)
    return np.uint8(image * (1 - 0.5 * cv2.GaussianBlur(np.float32(dots), (0, 0), 0.9) * visible))


ATTACKS = {
    "print": (lambda identity: as_print(render_eye(identity).image), "not_live"),
    "cut-out pupil": (with_cut_out_pupil, "not_live"),
    "screen": (on_a_screen, "not_live"),
    "lens": (behind_a_lens, "patterned_lens"),
}


@pytest.fixture
def verifier(verifier, eye):
    verifier.enroll("s-1", eye(1))
    return verifier


def saved(path, pixels):
    cv2.imwrite(str(path), pixels)
    return path


@pytest.mark.parametrize("kind", ATTACKS)
def test_an_attack_is_refused_and_logged(verifier, kind):
    make, reason = ATTACKS[kind]
    assert verifier.verify("s-1", make(1)).reason == reason
    assert verifier.identify(make(1)).reason == reason
    with pytest.raises(CaptureRejected) as rejected:
        verifier.enroll("s-2", make(2))
    assert rejected.value.reason == reason
    logged = [(each.event, each.detail) for each in verifier.admin.audit(limit=3)]
    assert logged == [(event, reason) for event in ("enroll", "identify", "verify")]
    assert verifier.compare(render_eye(1).image, make(1)).reason == reason


def test_a_print_matches_only_where_liveness_is_off(verifier, store, encoder, eye):
    printed = cv2.addWeighted(as_print(read_gray(eye(1))), 0.3, read_gray(eye(1)), 0.3, 60)
    assert verifier.verify("s-1", printed).reason == "not_live"
    assert compare(encoder.encode(printed), encoder.encode(eye(1))).distance < encoder.threshold()
    with Verifier(store, liveness=False) as trusting:
        assert trusting.verify("s-1", printed)


@pytest.mark.parametrize(
    "change",
    [lambda g: g // 5, lambda g: g // 3 + 70, lambda g: g // 7 + 150],
    ids=["dim", "flat", "very flat"],
)
def test_a_dim_or_flat_picture_of_a_live_eye_passes(verifier, eye, change):
    assert verifier.verify("s-1", change(read_gray(eye(1, 1))))


def test_a_store_on_the_released_weights_is_protected(store):
    shutil.copy(DATA / "store-v1.sqlite", store)
    printed = as_print(read_gray(DATA / "store-v1-probe.png"))
    with Verifier(store) as verifier:
        assert verifier.verify("007", printed).reason == "not_live"


def test_enroll_all_names_and_logs_a_print(cli, eye, tmp_path):
    printed = saved(tmp_path / "print.png", as_print(read_gray(eye(2))))
    (tmp_path / "list.csv").write_text(f"path,subject,eye\n{eye(1)},a,left\n{printed},b,left\n")
    result = cli("enroll-all", "list.csv", "--json")
    failures = [(each["subject"], each["reason"]) for each in json.loads(result.out)["failures"]]
    assert (result.code, failures) == (3, [("b", "not_live")])
    assert "not_live" in cli("audit").out


def test_a_print_for_a_damaged_record_does_not_end_enroll_all(verifier, store, eye, tmp_path):
    verifier.close()
    flip_a_bit(store, "people")
    printed = saved(tmp_path / "print.png", as_print(read_gray(eye(1))))
    samples = [Sample(printed, "s-1", "left"), Sample(eye(2), "s-2", "left")]
    assert [each.added for each in verifier.enroll_all(samples)] == [None, 1]


def test_the_service_counts_refusals(store, eye, tmp_path):
    printed = saved(tmp_path / "print.png", as_print(read_gray(eye(1)))).read_bytes()
    with running(store) as service:
        service.verifier.enroll("s-1", eye(1))
        for path in ("verify", "enroll"):
            answer = service.admin.post(f"/v1/{path}", params={"subject": "s-1"}, content=printed)
            assert (answer.json()["outcome"], answer.json()["reason"]) == ("retry", "not_live")
            counter = f'irislatch_retries_total{{kind="{path}",reason="not_live"}} 1.0'
            assert counter in service.admin.get("/metrics").text


def test_evaluate_counts_both_errors(cli, eye, tmp_path):
    rows = [f"{eye(n, take)},{n},left,none" for n in (1, 2) for take in (0, 1)]
    rows.append(f"{saved(tmp_path / 'print.png', as_print(read_gray(eye(1))))},1,left,print")
    rows.append(f"{eye(1, 2)},1,left,print")  # a perfect one
    rows.append(f"{saved(tmp_path / 'lens.png', behind_a_lens(2))},2,left,lens")
    (tmp_path / "set.csv").write_text("\n".join(["path,subject,eye,attack", *rows]))
    result = json.loads(cli("evaluate", "set.csv", "--json").out)
    assert result["genuine_pairs"] == 2, "attacks are no part of the other figures"
    assert result["attacks"] == {
        "apcer": 0.5,
        "bpcer": 0,
        "live": 4,
        "live_refused": 0,
        "kinds": {
            "lens": {"attacks": 1, "passed": 0, "matched": 0, "apcer": 0},
            "print": {"attacks": 2, "passed": 1, "matched": 1, "apcer": 0.5},
        },
    }
    assert "50.00% (1 of 2; 1 also match)" in cli("evaluate", "set.csv").out


@pytest.mark.parametrize("field", ["picture", "lens", "blend", "noise", "paleness"])
def test_a_score_that_is_no_number_refuses(field):
    assert not LIVE.refusal
    assert LIVE._replace(**{field: np.nan}).refusal


@given(
    st.builds(AttackScores, *[st.floats(-8, 8)] * 4, *[st.floats(0, 0.6)] * 2, st.booleans()),
    st.sampled_from(AttackScores._fields),
    st.floats(0, 1),
)
def test_more_suspicion_never_lifts_a_refusal(scores, field, more):
    worse = scores._replace(**{field: getattr(scores, field) + more})
    assert worse.refusal or not scores.refusal

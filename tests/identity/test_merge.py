"""Changes made apart, copied disks, and what erased means."""

import json
import shutil

import pytest

from helpers.paths import DATA
from helpers.stores import in_days, names, pass_days
from irislatch import EnrollmentConflict, IrisError, Verifier
from irislatch.datasets.manifest import Sample, write_manifest

PAST = "2020-01-01"


@pytest.fixture
def pair(kiosk, send, eye):
    """Two kiosks that both hold s-1."""
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), expires="2040-01-01")
    send(first, second)
    return first, second


@pytest.fixture
def sync(send):
    return lambda one, other: send(one, other).conflicts + send(other, one).conflicts


def passes(verifier, subject, picture):
    return subject in names(verifier) and bool(verifier.verify(subject, picture))


@pytest.mark.parametrize("expires", [None, "2040-01-01"])
def test_a_known_leaver_stays_out_when_a_dropped_id_is_enrolled_again(kiosk, send, eye, expires):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), expires=PAST)
    second.enroll("s-1", eye(1))
    send(first, second)
    second.admin.drop("s-1")
    list(second.enroll_all([Sample(eye(1), "s-1", "left")], expires=expires))
    assert second.verify("s-1", eye(1, 1)).reason == "expired"


def test_a_disputed_expiry_is_named_until_it_is_set_again(pair, send, cli):
    first, second = pair
    first.admin.amend("s-1", expires=PAST)
    second.admin.amend("s-1", expires="never")
    assert send(first, second).disputed_expiries == ["s-1"]
    assert "not purged: 's-1'" in cli("doctor", "--store", second.store.path).out
    second.admin.amend("s-1", expires=PAST)
    assert send(second, first).disputed_expiries == []
    assert cli("doctor", "--store", second.store.path).code == 0


def test_two_copies_of_a_disk_notice_each_other(kiosk, send, eye, tmp_path):
    first = kiosk("first")
    first.enroll("s-1", eye(1))
    assert not send(first, first).from_a_copy
    first.close()
    for ending in (".db", ".db.key"):
        shutil.copy(tmp_path / f"first{ending}", tmp_path / f"second{ending}")
    second = kiosk("second")
    second.enroll("s-2", eye(2))
    assert send(second, first).from_a_copy


def test_a_revocation_outlasts_any_number_of_other_changes(pair, sync, eye):
    first, second = pair
    for change in ({"consent": "v1"}, {"consent": "v2"}, {"expires": "never"}):
        second.admin.amend("s-1", **change)
    first.admin.amend("s-1", expires=PAST)
    sync(second, first)
    assert [each.verify("s-1", eye(1, 1)).reason for each in pair] == ["expired"] * 2
    assert first.subject("s-1").consent.notice == "v2"
    second.admin.amend("s-1", expires="never")
    sync(first, second)
    assert all(each.verify("s-1", eye(1, 1)) for each in pair)


def test_a_renewal_and_a_consent_both_arrive_and_are_logged(pair, sync):
    first, second = pair
    first.admin.amend("s-1", expires="2045-01-01T00:00Z")
    second.admin.amend("s-1", consent="v2")
    sync(first, second)
    assert first.subjects() == second.subjects()
    assert (first.subject("s-1").expires_at[:4], first.subject("s-1").consent.notice) == (
        "2045",
        "v2",
    )
    arrived, made = (each.detail for each in second.admin.audit() if each.event == "amend")
    assert made == "consent"
    assert arrived.endswith("to 2045-01-01T00:00:00+00:00, by import")


def test_eyes_replaced_under_different_labels_never_share_an_id(pair, sync, eye):
    first, second = pair
    first.enroll("s-1", eye(2), replace=True)
    second.enroll("s-1", eye(3), "left", replace=True)
    assert "drop --eye left" in sync(first, second)[0].message
    assert [[passes(each, "s-1", eye(n, 1)) for n in (1, 2, 3)] for each in pair] == [
        [False, True, False],
        [False, False, True],
    ]
    first.admin.amend("s-1", expires=PAST)
    assert sync(first, second)
    assert second.verify("s-1", eye(3, 1)).reason == "expired"
    with pytest.raises(IrisError, match="over the left eye"):
        second.admin.drop("s-1")
    second.admin.drop("s-1", "left")
    assert not sync(second, first)
    assert first.subjects()[0].eyes == second.subjects()[0].eyes == ("unknown",)


def test_an_eye_moved_to_another_id_is_no_conflict(pair, sync, eye):
    first, second = pair
    assert second.identify(eye(1, 1))
    first.enroll("s-1", eye(2), replace=True)
    first.enroll("s-2", eye(1))
    assert not sync(first, second)
    assert [second.identify(eye(n, 1)).subject for n in (1, 2)] == ["s-2", "s-1"]


def test_copies_of_one_disk_lose_none_of_each_other_s_changes(pair, kiosk, send, export, take, eye):
    original, hub = pair
    since = original.admin.position().revision
    original.close()
    for ending in ("", ".key"):
        shutil.copy(
            f"{original.store.path}{ending}", original.store.path.parent / f"copy.db{ending}"
        )
    copy = kiosk("copy")
    original.enroll("a", eye(2))
    copy.enroll("b", eye(3))
    assert not send(original, hub).from_a_copy
    copy.enroll("c", eye(4))
    assert take(hub, export(copy, original.admin.position().revision)).missing_since == since
    assert send(copy, hub).from_a_copy
    for each in (original, copy):
        send(hub, each)
        assert names(each) == ["a", "b", "c", "s-1"]


@pytest.mark.parametrize("act", ["erase", "drop", "revoke", "revoke and drop"])
def test_one_id_that_two_kiosks_enrolled(kiosk, sync, eye, act):
    both = first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1))
    second.enroll("s-1", eye(1, 1))
    assert sync(first, second)
    if "revoke" in act:
        first.admin.amend("s-1", expires=PAST)
    if act != "revoke":
        getattr(first.admin, act.split()[-1])("s-1")
    sync(second, first)
    sync(second, first)
    assert [passes(each, "s-1", eye(1, 2)) for each in both] == [act == "drop"] * 2
    if act == "erase":
        second.enroll("s-1", eye(1))
        assert not sync(first, second)
        assert passes(first, "s-1", eye(1, 2))


@pytest.mark.parametrize("options", [[], ["--eye", "unknown"]])
def test_someone_with_no_conflict_cannot_be_dropped(pair, cli, eye, options):
    refused = cli("drop", "s-1", *options, "--store", pair[0].store.path)
    assert (refused.code, "irislatch erase" in refused.err) == (2, True)
    assert passes(pair[0], "s-1", eye(1, 1))


@pytest.mark.parametrize("way", ["drop", "erase", "replace", "purge"])
def test_a_settled_conflict_leaves_nothing_to_drop(kiosk, sync, send, eye, clock, way):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-7", eye(1))
    second.enroll("s-9", eye(1, 1), expires=in_days(clock, 1))
    assert sync(first, second)
    if way == "replace":
        second.enroll("s-9", eye(2), replace=True)
    elif way == "purge":
        pass_days(clock, 32, first, second)
    else:
        getattr(second.admin, way)("s-9")
    assert not send(second, first).conflicts
    with pytest.raises(IrisError, match="no conflict"):
        first.admin.drop("s-7")
    assert passes(first, "s-7", eye(1, 2))


@pytest.mark.parametrize("backwards", [False, True])
def test_enroll_all_at_a_new_kiosk_revives_no_purged_leaver(
    kiosk, send, sync, eye, clock, backwards
):
    both = old, new = kiosk("old"), kiosk("new")
    old.enroll("s-1", eye(1), expires=in_days(clock, 1))
    pass_days(clock, 32, old)
    assert [each.added for each in new.enroll_all([Sample(eye(1), "s-1", "left")])] == [1]
    source, target = reversed(both) if backwards else both
    send(source, target)
    assert target.verify("s-1", eye(1, 1)).reason == "expired"
    send(target, source)
    assert source.verify("s-1", eye(1, 1)).reason == "expired"
    pass_days(clock, 32, *both)
    new.admin.amend("s-1", expires="never")
    assert not sync(new, old)
    assert all(passes(each, "s-1", eye(1, 1)) for each in both)


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_purged_leaver_comes_back_on_purpose(kiosk, send, sync, eye, clock, is_erased):
    both = first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), expires=in_days(clock, 1))
    send(first, second)
    pass_days(clock, 32, first)
    assert str(send(first, second)) == "0 added, 0 updated, 0 erased, 1 purged"
    if is_erased:
        first.erase("s-1")
    first.enroll("s-1", eye(1))
    assert not sync(second, first)
    assert all(passes(each, "s-1", eye(1, 1)) for each in both)


def test_a_version_1_backup_brings_back_nobody_who_was_erased(store):
    shutil.copy(DATA / "store-v1.sqlite", store)
    with Verifier(store) as verifier:
        verifier.erase("007")
        assert (
            str(verifier.admin.restore(DATA / "store-v1.sqlite")) == "0 added, 0 updated, 0 erased"
        )
        assert names(verifier) == ["Zoë"]


def test_an_earlier_backup_undoes_no_renewal(store, tmp_path):
    shutil.copy(DATA / "store-v2.sqlite", store)
    (key := tmp_path / "test.key").write_text("42" * 32)
    backup = shutil.copy(store, tmp_path / "backup.db")
    with Verifier(store, key_file=key) as verifier:
        verifier.admin.amend("Zoë", expires="never")
        assert not verifier.admin.restore(backup).conflicts
        assert verifier.subject("Zoë").expires_at is None


def test_enroll_all_brings_back_nobody_unless_asked(cli, eye, tmp_path):
    write_manifest(tmp_path / "all.csv", [Sample(eye(n), f"s-{n}", "left") for n in (1, 2)])
    cli("enroll-all", "all.csv")
    cli("erase", "s-1", "--yes")
    again = cli("enroll-all", "all.csv", "--consent", "v2")
    assert (again.code, "s-1, left eye: This ID was erased" in again.out) == (3, True)
    assert [each["subject"] for each in json.loads(cli("subjects", "--json").out)] == ["s-2"]
    assert cli("enroll-all", "all.csv", "--allow-erased").code == 0


@pytest.mark.parametrize("options", [{}, {"replace": True}])
def test_a_stranger_s_other_eye_does_not_join_an_id(verifier, eye, options):
    verifier.enroll("a", eye(1), "left", consent="v1")
    before = verifier.subjects()
    with pytest.raises(EnrollmentConflict, match="someone else's"):
        verifier.enroll("a", eye(2), "right", consent="theirs", expires=PAST, **options)
    assert verifier.subjects() == before
    assert verifier.admin.audit(limit=1)[0].outcome == "refused"
    assert verifier.enroll("a", {"right": eye(2), "left": eye(1, 1)}).added == 1


def test_enroll_all_refuses_the_whole_of_someone_with_one_known_eye(verifier, eye):
    verifier.enroll("a", eye(1), "left")
    samples = [
        Sample(eye(2), "b", "right"),
        Sample(eye(3), "c", "left"),
        Sample(eye(1, 1), "b", "left"),
    ]
    assert [each.added for each in verifier.enroll_all(samples)] == [None, None, 1]
    assert names(verifier) == ["a", "c"]
    assert ("a", "refused") in [(each.subject, each.outcome) for each in verifier.admin.audit()]


@pytest.mark.parametrize(
    "subject",
    [
        "a\u200bb",
        "\u202eab",
        "a\u00adb",
        "\u3164",
        "a\ufe0f",
        "a\u00a0b",
        "a\u2009b",
        "a\u3000b",
        "..",
        ".",
    ],
)
def test_new_ids_must_be_readable(verifier, eye, subject):
    with pytest.raises(IrisError, match="subject ID cannot"):
        verifier.enroll(subject, eye(1))
    assert names(verifier) == []

"""A wrong clock, or a kiosk that is out of date, destroys nothing; and retention still works."""

import pytest

from helpers.stores import in_days, names, pass_days
from irislatch.core.errors import LockedOut
from irislatch.store.clock import DAY

YEAR = 365 * DAY


@pytest.mark.parametrize("is_off", [True, False])
def test_a_kiosk_that_missed_a_renewal_loses_nobody(kiosk, send, eye, clock, is_off):
    first, stale = kiosk("first"), kiosk("stale")
    first.enroll("s-1", eye(1), expires=in_days(clock, 1))
    send(first, stale)
    first.admin.amend("s-1", expires=in_days(clock, 300))
    pass_days(clock, 33, first, *([] if is_off else [stale]))
    assert not stale.identify(eye(1, 1))
    assert names(stale) == (["s-1"] if is_off else [])
    send(stale, first)
    send(first, stale)
    assert first.verify("s-1", eye(1, 1))
    assert stale.verify("s-1", eye(1, 1))


def test_an_old_backup_on_a_new_kiosk_loses_nobody(kiosk, send, eye, clock, tmp_path):
    first, new = kiosk("first"), kiosk("new")
    first.enroll("s-1", eye(1), expires=in_days(clock, 1))
    first.admin.backup(tmp_path / "old.db")
    first.admin.amend("s-1", expires="never")
    pass_days(clock, 40, first)
    new.admin.restore(tmp_path / "old.db", key_file=first.store.key_file, onto_empty=True)
    assert not new.verify("s-1", eye(1, 1))
    send(new, first)
    send(first, new)
    assert all(each.verify("s-1", eye(1, 1)) for each in (first, new))


def test_a_purged_leaver_stays_out_and_can_be_enrolled_again(kiosk, send, eye, clock, tmp_path):
    first, stale = kiosk("first"), kiosk("stale")
    first.enroll("s-1", eye(1))
    send(first, stale)
    first.admin.backup(tmp_path / "old.db")
    first.admin.amend("s-1", expires=in_days(clock, -1))
    pass_days(clock, 31, first)
    first.admin.restore(tmp_path / "old.db")
    send(stale, first)
    assert names(first) == []
    first.enroll("s-1", eye(1, 1))
    assert not send(first, stale).conflicts
    assert stale.subjects() == first.subjects()


@pytest.mark.parametrize("days_wrong", [0, 45])
def test_a_clock_that_is_ahead_deletes_nothing_early(verifier, eye, clock, days_wrong):
    verifier.enroll("s-1", eye(1), expires=in_days(clock, 60))
    logged = len(verifier.admin.audit())
    clock.now += 120 * DAY
    assert verifier.verify("s-1", eye(1, 1)).reason == "expired"
    pass_days(clock, days_wrong, verifier)
    clock.now -= 120 * DAY
    assert verifier.verify("s-1", eye(1, 1))
    assert len(verifier.admin.audit()) == logged + 2


def test_trusting_the_clock_after_a_pause_keeps_today_s_entries(verifier, eye, clock):
    verifier.enroll("guest", eye(1), expires=in_days(clock, 1))
    today = clock.now + YEAR
    for clock.now in (5, today):
        verifier.identify(eye(2))
    assert verifier.admin.purge(trust_clock=True) == 1
    events = [entry.event for entry in verifier.admin.audit()]
    assert events == ["purge", "clock_trusted", "identify", "identify"]


@pytest.mark.parametrize("reading", [5, 4e9])
def test_no_jump_ends_a_lockout_or_makes_it_last(verifier, eye, clock, reading):
    verifier.enroll("s-1", eye(1))
    door = verifier.serving("door")
    for _ in range(5):
        door.verify("s-1", eye(2))
    readings = reading, clock.now, clock.now - 3600
    for clock.now in readings:
        with pytest.raises(LockedOut, match="30 seconds"):
            door.verify("s-1", eye(1, 1))
    clock.now += 31
    assert door.verify("s-1", eye(1, 1))


@pytest.mark.parametrize("is_wrong_from_the_start", [False, True])
def test_an_expiry_set_under_a_wrong_clock_is_purged(verifier, eye, clock, is_wrong_from_the_start):
    if not is_wrong_from_the_start:
        verifier.admin.set_up()
    expiry = in_days(clock, 2)
    clock.now += 5 * YEAR
    verifier.enroll("guest", eye(1), expires=expiry)
    clock.now -= 5 * YEAR
    verifier.admin.purge(trust_clock=is_wrong_from_the_start)
    assert verifier.verify("guest", eye(1, 1))
    pass_days(clock, 31, verifier)
    assert names(verifier) == ["guest"]
    pass_days(clock, 2, verifier)
    assert names(verifier) == []


def test_a_store_made_before_the_clock_was_set_keeps_its_log(verifier, eye, clock):
    right, clock.now = clock.now, 5
    verifier.enroll("s-1", eye(1))
    clock.now = right
    assert verifier.admin.purge() == 0
    assert "enroll" in [entry.event for entry in verifier.admin.audit()]


def test_those_whom_a_wrongly_trusted_clock_purged_come_back(kiosk, send, eye, clock):
    first, wrong = kiosk("first"), kiosk("wrong")
    first.enroll("s-1", eye(1), expires=in_days(clock, 60))
    send(first, wrong)
    clock.now += YEAR
    assert wrong.admin.purge(trust_clock=True) == 1
    clock.now -= YEAR
    send(wrong, first)
    wrong.admin.purge(trust_clock=True)
    send(first, wrong)
    assert all(each.verify("s-1", eye(1, 1)) for each in (first, wrong))


def test_nobody_is_purged_while_one_of_two_renewals_lasts(kiosk, send, eye, clock):
    both = first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), expires=in_days(clock, 1))
    send(first, second)
    first.admin.amend("s-1", expires=in_days(clock, 400))
    second.admin.amend("s-1", expires=in_days(clock, 2))
    for _ in range(2):
        pass_days(clock, 35, *both)
        send(second, first)
        send(first, second)
        assert [each.verify("s-1", eye(1, 1)).reason for each in both] == ["expired"] * 2
    first.admin.amend("s-1", expires="never")
    send(first, second)
    assert second.verify("s-1", eye(1, 1))


def test_a_namesake_s_expiry_purges_nobody(kiosk, send, eye, clock):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1))
    second.enroll("s-1", eye(2), expires=in_days(clock, 1))
    assert send(second, first).conflicts
    pass_days(clock, 35, first)
    assert names(first) == ["s-1"]


def test_someone_who_is_purged_here_can_still_be_erased_elsewhere(kiosk, send, eye, clock):
    first, stale = kiosk("first"), kiosk("stale")
    first.enroll("s-1", eye(1), expires=in_days(clock, 1))
    send(first, stale)
    first.admin.amend("s-1", expires="never")
    pass_days(clock, 35, stale)
    assert stale.erase("s-1") == 0
    send(stale, first)
    assert names(first) == []

"""Expiries in the backups and exports of 0.1.0, which do not say what they replace."""

import json
import shutil
from contextlib import ExitStack

import pytest

from helpers.paths import DATA
from helpers.stores import names, pass_days, sql
from irislatch import Verifier
from irislatch.store.clock import DAY, as_text
from irislatch.store.key import Key


@pytest.fixture
def key(tmp_path):
    (path := tmp_path / "test.key").write_text("42" * 32)
    return path


@pytest.fixture
def old_file(tmp_path, key, clock):
    """old_file(changes, days) is a store of format 2 after so many changes of Zoë's expiry."""
    seal, now = Key.load(key), clock.now

    def make(changes, days):
        path = shutil.copy(DATA / "store-v2.sqlite", tmp_path / f"{changes}.db")
        expiry = now + days * DAY
        for enrollment, sealed in sql(path, "SELECT enrollment, sealed FROM people"):
            details = json.loads(seal.unseal(sealed, enrollment))
            if details["subject"] == "Zoë":
                text = json.dumps(details | {"version": changes, "expires_at": expiry})
                change = "UPDATE people SET sealed = ?, purge_from = ? WHERE enrollment = ?"
                sql(path, change, seal.seal(text.encode(), enrollment), expiry, enrollment)
        sql(path, "UPDATE store SET revision = revision + ?, trusted_time = ?", changes, now)
        return path

    return make


@pytest.fixture
def opened(key):
    with ExitStack() as stack:
        yield lambda path: stack.enter_context(Verifier(path, key_file=key))


def test_a_store_s_own_earlier_backup_undoes_no_renewal(old_file, opened, clock):
    verifier = opened(old_file(2, days=300))
    verifier.admin.restore(old_file(1, days=1))
    assert verifier.subject("Zoë").expires_at == as_text(clock.now + 300 * DAY)


@pytest.mark.parametrize("is_new_device", [False, True])
def test_a_later_backup_s_revocation_holds(old_file, opened, tmp_path, is_new_device):
    earlier = old_file(1, days=300)
    verifier = opened(tmp_path / "new.db" if is_new_device else earlier)
    if is_new_device:
        verifier.admin.restore(earlier, onto_empty=True)
    verifier.admin.restore(old_file(2, days=-1))
    assert verifier.subject("Zoë").expired


def test_more_changes_at_another_kiosk_outrank_no_revocation(old_file, opened, send):
    revoked, busy = opened(old_file(1, days=-1)), opened(old_file(3, days=300))
    send(busy, revoked)
    send(revoked, busy)
    assert revoked.subject("Zoë").expired
    assert busy.subject("Zoë").expired


def test_an_earlier_expiry_purges_nobody_who_was_renewed(old_file, opened, send, clock):
    both = renewed, stale = opened(old_file(2, days=300)), opened(old_file(1, days=1))
    for _ in range(2):
        pass_days(clock, 33, *both)
        send(stale, renewed)
        send(renewed, stale)
        assert [each.subject("Zoë").expired for each in both] == [True, True]
    renewed.admin.amend("Zoë", expires="never")
    send(renewed, stale)
    assert not any(each.subject("Zoë").expired for each in both)


def test_a_later_backup_s_renewal_brings_back_someone_purged(old_file, opened, clock):
    verifier, later = opened(old_file(1, days=1)), old_file(2, days=300)
    pass_days(clock, 33, verifier)
    assert names(verifier) == ["007"]
    assert verifier.admin.restore(later).added == 1

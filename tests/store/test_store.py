"""Keeping and forgetting: keys, seals, crashes, erasure, expiry and the audit log."""

import base64
import csv
import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from helpers.codes import random_template
from helpers.paths import HELPERS
from helpers.stores import in_days, names, pass_days, plant, read_elsewhere, sql
from irislatch import Consent, IrisError, Template, Verifier
from irislatch.datasets.manifest import Sample
from irislatch.store import file
from irislatch.store.audit import Audit
from irislatch.store.clock import DAY

YEAR = 365 * DAY


def test_nothing_is_kept_in_the_clear_or_open_to_others(verifier, store, encoder, eye):
    verifier.enroll("secret-4711", eye(1), consent="notice-0815")
    assert verifier.verify("secret-4711", eye(1, 1))
    secrets = b"secret-4711", b"notice-0815", encoder.encode(eye(1)).packed[300:330]
    assert not any(secret in read_elsewhere(store) for secret in secrets)
    assert {stat.S_IMODE(each.stat().st_mode) for each in store.parent.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is missing"), ("ab" * 32, "wrong key"), ("", "not a key")]
)
def test_a_bad_key_is_an_error_and_never_a_new_key(store, eye, content, cause):
    with Verifier(store) as verifier:
        verifier.enroll("s-1", eye(1))
    key = verifier.store.key_file
    good = key.read_text()
    key.unlink() if content is None else key.write_text(content)
    with Verifier(store) as verifier, pytest.raises(IrisError, match=cause):
        verifier.enroll("s-2", eye(2))
    assert (key.read_text() if key.exists() else None) == content
    key.write_text(f"\ufeff{good.upper()}\r\n")
    with Verifier(store) as verifier:
        assert names(verifier) == ["s-1"]


@pytest.mark.parametrize(
    "swap",
    [
        "UPDATE irises SET person = (SELECT sum(number) FROM people) - person",
        "UPDATE irises SET slot = (SELECT max(slot) FROM irises)",
        "UPDATE irises SET eye = 'right'",
        "UPDATE networks SET content = CAST(content || ' ' AS BLOB) WHERE name = 'bundle.json'",
        "UPDATE people SET slot = (SELECT max(slot) FROM people)",
    ],
)
def test_a_swapped_row_fails(store, eye, swap):
    with Verifier(store) as verifier:
        verifier.enroll("victim", eye(1), "left")
        verifier.enroll("intruder", eye(2), "left")
    sql(store, swap)
    with Verifier(store) as verifier, pytest.raises(IrisError, match="tampered"):
        verifier.verify("victim", eye(2, 1))


def test_a_swapped_name_fails(store, eye):
    with Verifier(store) as verifier:
        verifier.enroll("victim", eye(1))
        verifier.enroll("intruder", eye(2))
    ((tag,),) = sql(store, "SELECT tag FROM people WHERE number = 1")
    sql(store, "UPDATE people SET tag = CASE number WHEN 1 THEN x'00' ELSE ? END", tag)
    with Verifier(store) as verifier, pytest.raises(IrisError, match="tampered"):
        verifier.verify("victim", eye(2, 1))


def test_verification_reads_only_its_own_subject(store, eye):
    with Verifier(store) as verifier:
        verifier.enroll("s-1", eye(1))
        verifier.enroll("s-2", eye(2))
    sql(store, "UPDATE slots SET sealed = x'00' WHERE number = 4")
    with Verifier(store) as verifier:
        assert verifier.verify("s-1", eye(1, 1))
        assert verifier.erase("s-2") == 1


@pytest.mark.parametrize("trial", ["kills", "full disk"])
def test_what_was_acknowledged_survives(store, trial):
    command = [sys.executable, "-m", "helpers.interrupted_writer", store, trial]
    printed = subprocess.check_output(command, cwd=HELPERS.parent, text=True).split()
    with Verifier(store) as verifier:
        stored = {each.subject: each.templates for each in verifier.subjects()}
    assert len(printed) > 20
    assert set(printed) <= stored.keys()
    assert set(stored.values()) == {3}
    assert sql(store, "PRAGMA integrity_check") == [("ok",)]
    assert trial == "kills" or len(stored) == len(printed)


def test_erasure_leaves_not_even_ciphertext_after_much_churn(verifier, store, encoder, eye):
    rng, code = np.random.default_rng(0), encoder.bundle.manifest.code
    for number in range(150):
        plant(store, f"s-{number}", [random_template(rng, code) for _ in range(rng.integers(1, 4))])
    verifier.identify(eye(1))  # loads the index
    query = "SELECT sealed FROM slots"
    before = set(sql(store, query))
    for number in rng.permutation(150)[:110]:
        verifier.erase(f"s-{number}")
    gone, content = before - set(sql(store, query)), read_elsewhere(store)
    assert len(gone) > 300
    assert not [blob for (blob,) in gone if blob[:16] in content]


def test_erasure_empties_the_audit_log_of_the_subject(verifier, store, eye):
    verifier.enroll("leaves", eye(1))
    assert verifier.identify(eye(1, 1))
    assert "leaves" in {entry.subject for entry in verifier.admin.audit()}
    with Verifier(store) as other:
        assert other.erase("leaves") == 1
    assert [(e.event, e.subject) for e in verifier.admin.audit()][:3] == [
        ("erase", None),
        ("identify", None),
        ("enroll", None),
    ]
    assert verifier.identify(eye(1, 1)).outcome == "no_match"
    assert verifier.enroll("leaves", eye(1)).added == 1


def test_an_erasure_that_a_reader_holds_up_is_reported_and_finished(
    verifier, store, eye, monkeypatch
):
    monkeypatch.setattr(file, "BUSY_SECONDS", 0)
    verifier.enroll("leaves", eye(1))
    ((sealed,),) = sql(store, "SELECT sealed FROM slots WHERE number = 2")
    with closing(sqlite3.connect(store, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM people").fetchall()
        with pytest.raises(IrisError, match="Done, but another program"):
            verifier.erase("leaves")
        assert verifier.identify(eye(1)).outcome == "no_match"
        assert sealed[:32] in read_elsewhere(store)
    verifier.identify(eye(1))
    assert sealed[:32] not in read_elsewhere(store)


def test_a_decision_that_cannot_be_recorded_is_an_error(verifier, eye, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    verifier.enroll("s-1", eye(1))
    monkeypatch.setattr(Audit, "record", fail)
    for decide in (lambda: verifier.verify("s-1", eye(1, 1)), lambda: verifier.identify(eye(1, 1))):
        with pytest.raises(IrisError, match="disk is full"):
            decide()


def test_consent_and_last_use(verifier, eye, clock):
    verifier.enroll("s-1", eye(1))
    assert (verifier.subject("s-1").consent, verifier.subject("s-1").last_used_at) == (
        "unknown",
        None,
    )
    verifier.enroll("s-1", eye(1), consent=Consent("v2", "the door"))
    first = verifier.subject("s-1").consent
    clock.now += DAY
    verifier.enroll("s-1", eye(1), consent=Consent("v2", "the door"))
    assert verifier.verify("s-1", eye(1, 1))
    subject = verifier.subject("s-1")
    assert (subject.consent, first.purpose) == (first, "the door")
    assert subject.last_used_at > first.given_at


def test_expiry_blocks_at_once_and_purging_follows(verifier, eye, clock):
    verifier.enroll("guest", eye(1), expires=in_days(clock, 1))
    assert verifier.verify("guest", eye(1, 1))
    clock.now += DAY
    for decision in (verifier.verify("guest", eye(1, 1)), verifier.identify(eye(1, 1))):
        assert (decision.outcome, decision.reason) == ("no_match", "expired")
    assert verifier.verify("guest", eye(2)).reason is None
    pass_days(clock, 29, verifier)
    assert verifier.admin.purge() == 0
    clock.now += 2 * DAY
    verifier.identify(eye(2))
    assert names(verifier) == []


def test_an_expiry_in_the_past_still_has_its_grace(verifier, eye):
    verifier.enroll("s-1", eye(1), expires="2017-01-01")
    assert not verifier.verify("s-1", eye(1, 1))
    assert verifier.admin.amend("s-1", expires="never").expires_at is None
    assert verifier.verify("s-1", eye(1, 1))


@pytest.mark.parametrize("was_seen_expired", [True, False])
def test_a_clock_in_1970_revives_nobody(verifier, eye, clock, was_seen_expired):
    verifier.enroll("guest", eye(1), expires=in_days(clock, 1))
    verifier.enroll("staff", eye(2))
    clock.now += 2 * DAY
    if was_seen_expired:
        verifier.identify(eye(2, 1))
    right, clock.now = clock.now, 5
    assert verifier.verify("guest", eye(1, 1)).reason == (
        "expired" if was_seen_expired else "clock_wrong"
    )
    assert not verifier.identify(eye(1, 1))
    assert verifier.verify("staff", eye(2, 1))
    logged, clock.now = len(verifier.admin.audit()), right
    assert verifier.admin.purge() == 0
    assert len(verifier.admin.audit()) == logged


def test_a_clock_years_ahead_purges_nobody(verifier, eye, clock):
    verifier.enroll("guest", eye(1), expires=in_days(clock, 10))
    clock.now += 5 * YEAR
    for _ in range(2):
        assert not verifier.verify("guest", eye(1, 1))
        clock.now += 40 * DAY
    with pytest.raises(IrisError, match="far ahead"):
        verifier.admin.purge()
    assert "enroll" in {entry.event for entry in verifier.admin.audit()}
    clock.now -= 5 * YEAR + 79 * DAY
    assert verifier.verify("guest", eye(1, 1))
    clock.now += YEAR
    verifier.admin.purge(trust_clock=True)
    assert names(verifier) == []


def test_the_audit_log_has_a_bounded_age(verifier, eye, clock):
    verifier.enroll("s-1", eye(1))
    verifier.admin.retention(audit_days=5)
    pass_days(clock, 6, verifier)
    verifier.verify("s-1", eye(2))
    assert [(entry.event, entry.outcome) for entry in verifier.admin.audit()] == [
        ("verify", "no_match")
    ]


def test_the_audit_csv_holds_no_formula(cli, eye, tmp_path):
    cli("enroll", "=1+1", eye(1))
    cli("keys", "add", "--name", "@door")
    assert cli("audit", "--csv", "log.csv").code == 0
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0]["detail"], rows[1]["subject"]) == ("'@door (verify)", "'=1+1")


def test_a_subject_can_take_their_data(cli, eye, encoder, tmp_path):
    cli("enroll", "s-1", eye(1), "--consent", "v1", "--purpose", "the door")
    cli("enroll", "s-2", eye(2))
    assert cli("show", "s-1", "--export", "mine.json").code == 0
    text = (tmp_path / "mine.json").read_text()
    data = json.loads(text)
    assert Template.from_bytes(base64.b64decode(data["irises"][0]["template"])) == encoder.encode(
        eye(1)
    )
    assert (data["consent"]["purpose"], len(data["audit"]), "s-2" in text) == ("the door", 2, False)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 4", "newer irislatch"),
        ("PRAGMA application_id = 0", "another program"),
    ],
)
def test_other_databases_are_refused_untouched(store, eye, statement, cause):
    with Verifier(store) as verifier:
        verifier.enroll("s-1", eye(1))
    sql(store, statement)
    verifier.store.key_file.unlink()
    store.with_name(f"{store.name}.made").unlink()
    before = store.read_bytes()
    with Verifier(store) as verifier, pytest.raises(IrisError, match=cause):
        verifier.enroll("s-2", eye(2))
    assert (store.read_bytes(), list(store.parent.iterdir())) == (before, [store])


def test_a_file_that_is_no_database(verifier, store):
    store.write_text("Dear diary, " * 99)
    with pytest.raises(IrisError, match="not a database"):
        verifier.subjects()


def test_a_key_may_live_elsewhere(store, tmp_path, eye):
    with Verifier(store, key_file=tmp_path / "vault") as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(
        shutil.copy(store, tmp_path / "moved.db"), key_file=tmp_path / "vault"
    ) as verifier:
        assert verifier.verify("s-1", eye(1, 1))


def test_a_batch_that_fails_leaves_nobody_in_the_store_or_in_memory(verifier, eye, monkeypatch):
    def fill_the_disk(audit, event, person, *_):
        if person.details.subject == "s-3":
            raise OSError(28, "No space left on device")

    verifier.enroll("s-1", eye(1))
    samples = [Sample(eye(number), f"s-{number}", "left") for number in (2, 3)]
    with monkeypatch.context() as patch:
        patch.setattr("irislatch.store.audit.Audit.record", fill_the_disk)
        with pytest.raises(IrisError, match="No space left"):
            list(verifier.enroll_all(samples))
    verifier.enroll("s-4", eye(4))
    assert [verifier.identify(eye(n, 1)).subject for n in (1, 2, 3, 4)] == [
        "s-1",
        None,
        None,
        "s-4",
    ]

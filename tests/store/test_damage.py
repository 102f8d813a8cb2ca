"""Damage is contained, named and mended; keys can change; chores hold up nobody."""

import fcntl
import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from helpers.cameras import until
from helpers.codes import random_template
from helpers.stores import flip_a_bit, in_days, names, pass_days, plant, read_elsewhere, sql
from irislatch import Decision, IrisError, Verifier
from irislatch.core.errors import LockedOut
from irislatch.store import file
from irislatch.store.details import id_digest


@pytest.fixture
def three(verifier, eye):
    for number in (1, 2, 3):
        verifier.enroll(f"s-{number}", eye(number))
    verifier.close()
    return verifier


@pytest.mark.parametrize("table", ["irises", "people"])
def test_mending_an_eye_that_took_another_id_is_a_conflict(three, store, eye, tmp_path, table):
    three.admin.backup(tmp_path / "whole.db")
    three.close()
    flip_a_bit(store, table)
    three.enroll("again", eye(1, 1))
    (conflict,) = three.admin.restore(tmp_path / "whole.db").conflicts
    assert "enrolled here as 'again'" in conflict.message
    three.admin.drop("again")
    assert three.identify(eye(1, 2)).subject == "s-1"


@pytest.mark.parametrize("table", ["irises", "people"])
def test_no_copy_leaves_out_damage_in_silence(three, store, cli, site_key, table):
    flip_a_bit(store, table)
    export = ["store", "export", "--site-key", site_key, "--store", store]
    assert cli(*export, "all.irlx").code == 3
    assert cli(*export, "later.irlx", "--since", three.admin.position().revision).code == 0
    cli("store", "backup", "copy.db", "--store", store)
    for target in (store, "new.db"):
        options = ["--yes", "--key-file", three.store.key_file, "--store", target]
        restored = cli("store", "restore", "copy.db", *options)
        assert (restored.code, "Damaged in the backup" in restored.out) == (3, True)


def test_a_store_that_is_cut_short_says_what_to_do(three, store):
    os.truncate(store, 100_000)
    with pytest.raises(IrisError, match="Move the file away"):
        three.subjects()


def test_replacing_a_mistyped_site_key_is_an_error(cli, tmp_path):
    assert cli("store", "site-key", "sitee.key", "--replace").code == 2
    assert not (tmp_path / "sitee.key").exists()


def test_one_flipped_bit_is_named_and_stops_nobody_else(three, store, cli, eye):
    flip_a_bit(store, "irises", 1)
    three.warm_up()
    assert [three.identify(eye(n, 1)).subject for n in (1, 2, 3)] == ["s-1", None, "s-3"]
    assert three.enroll("s-4", eye(4)).added == 1
    for act in (three.verify, three.enroll):
        with pytest.raises(IrisError, match="'s-2' is damaged"):
            act("s-2", eye(5))
    for command in (["doctor"], ["store", "backup", "copy.db"]):
        result = cli(*command, "--store", store)
        assert (result.code > 0, "a template of 's-2'" in result.out) == (True, True)
    assert three.enroll("s-2", eye(2), replace=True).templates == 1
    assert cli("doctor", "--store", store).code == 0


@pytest.mark.parametrize("what", ["irises", "people", "bundle", "tag", "enrollment", "id"])
@pytest.mark.parametrize("way", ["restore", "sync"])
def test_a_restore_or_a_sync_mends_it(three, store, kiosk, send, eye, tmp_path, what, way):
    other = kiosk("other")
    send(three, other)
    send(other, three)
    three.admin.backup(tmp_path / "backup.db")
    three.close()
    if what == "bundle":
        sql(store, "UPDATE networks SET content = x'00' WHERE name = 'featnet.onnx'")
    elif what == "tag":
        sql(store, "UPDATE people SET tag = x'00' WHERE number = 3")
    elif what == "enrollment":
        sql(store, "UPDATE people SET enrollment = randomblob(16) WHERE number = 3")
    elif what == "id":
        sql(store, "UPDATE irises SET id = randomblob(16) WHERE person = 3")
    else:
        flip_a_bit(store, what, 1)
    assert three.admin.backup(tmp_path / "damaged.db")
    if what != "bundle":
        three.identify(eye(1, 1))  # loads the index without them
    send(three, other)
    report = send(other, three) if way == "sync" else three.admin.restore(tmp_path / "backup.db")
    assert not report.conflicts
    assert three.admin.backup(tmp_path / "mended.db") == []
    assert three.identify(eye(2, 1)).subject == other.identify(eye(2, 1)).subject == "s-2"


def test_mending_undoes_no_revocation_and_the_damaged_can_be_erased(three, store, eye, tmp_path):
    three.admin.backup(tmp_path / "backup.db")
    three.admin.amend("s-1", expires="2020-01-01")
    for number in (0, 1):
        flip_a_bit(store, "people", number)
    assert three.erase("s-2") == 1
    three.admin.restore(tmp_path / "backup.db")
    assert names(three) == ["s-1", "s-3"]
    assert three.verify("s-1", eye(1, 1)).reason == "expired"


def test_mending_from_before_a_renewal_purges_nobody(store, verifier, eye, clock, tmp_path):
    verifier.enroll("s-1", eye(1), expires=in_days(clock, 1))
    verifier.admin.backup(tmp_path / "backup.db")
    verifier.admin.amend("s-1", expires="never")
    flip_a_bit(store, "people")
    verifier.admin.restore(tmp_path / "backup.db")
    pass_days(clock, 33, verifier)
    assert names(verifier) == ["s-1"]


def test_mending_a_template_s_id_undoes_no_replacement(three, store, kiosk, send, eye):
    send(three, other := kiosk("other"))
    sql(store, "UPDATE irises SET id = randomblob(16) WHERE person = 3")
    other.enroll("s-2", eye(4), replace=True)
    assert not send(other, three).conflicts
    assert [three.identify(eye(n, 1)).subject for n in (2, 4)] == [None, "s-2"]


@pytest.mark.parametrize("what", ["irises", "people"])
def test_to_a_guesser_a_damaged_person_is_like_an_unknown_id(three, store, eye, what):
    flip_a_bit(store, what, 1)
    door = three.serving("door")
    for subject in ("s-2", "nobody"):
        for _ in range(5):
            assert door.verify(subject, eye(2, 1)) == Decision("no_match", subject)
        with pytest.raises(LockedOut):
            door.verify(subject, eye(2, 1))


@pytest.mark.parametrize("way_out", ["restore", "start again"])
def test_a_store_that_is_gone_is_missing_and_not_new(three, store, eye, cli, way_out):
    cli("store", "backup", "backup.db", "--store", store)
    store.unlink()
    for command in (["subjects"], ["enroll", "s-9", eye(9)], ["init"], ["doctor"]):
        result = cli(*command, "--store", store)
        assert (result.code > 0, "is missing" in result.out + result.err) == (True, True)
    if way_out == "restore":
        assert cli("store", "restore", "backup.db", "--yes", "--store", store).code == 0
    else:
        store.with_name(f"{store.name}.made").unlink()
        assert cli("init", "--store", store).code == 0
    assert len(names(three)) == (3 if way_out == "restore" else 0)


def test_a_store_cut_to_nothing_is_damaged_and_not_new(three, store, eye, cli):
    cli("store", "backup", "backup.db", "--store", store)
    store.write_bytes(b"")
    for command in (["subjects"], ["enroll", "s-9", eye(9)], ["init"], ["doctor"]):
        result = cli(*command, "--store", store)
        assert (result.code > 0, "is damaged" in result.out + result.err) == (True, True)
    assert cli("store", "restore", "backup.db", "--yes", "--store", store).code == 0
    assert three.verify("s-1", eye(1, 1))


@pytest.mark.parametrize("ending", ["-journal", "-wal", "-shm", ".key"])
def test_a_backup_cannot_take_the_name_of_a_store_s_file(three, store, ending):
    with pytest.raises(IrisError, match=r"journal|already exists"):
        three.admin.backup(f"{store}{ending}")
    (entry,) = three.admin.audit(limit=1)
    assert (entry.event, entry.outcome) == ("backup", "failed")


@pytest.mark.parametrize(
    "stop_in", ["merge.merger.Merger._finish", "admin.transfers.backup.opening.install"]
)
def test_a_killed_restore_leaves_no_copy_and_no_key(three, store, tmp_path, stop_in):
    three.admin.backup(tmp_path / "backup.db")
    three.close()
    key = shutil.move(three.store.key_file, tmp_path / "elsewhere")
    (folder := tmp_path / "device").mkdir()
    if "Merger" in stop_in:
        shutil.copy(store, folder / "new.db")
    program = f"""
import os, irislatch, irislatch.identity.admin
irislatch.identity.{stop_in} = lambda *_: os.kill(os.getpid(), 9)
irislatch.Verifier("new.db", key_file="{key}").admin.restore("../backup.db", onto_empty=True)
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=folder).returncode == -signal.SIGKILL
    assert {each.name for each in folder.iterdir()} <= {
        "new.db",
        "new.db-wal",
        "new.db-shm",
        "new.db.made",
    }


def test_a_killed_backup_s_draft_goes_with_the_next(three, tmp_path):
    (draft := tmp_path / ".monday.db.x.irislatch.draft").write_text("half a backup")
    three.admin.backup(tmp_path / "tuesday.db")
    assert not draft.exists()


def test_abandoned_drafts_beside_the_store_go_when_a_program_first_writes(three, tmp_path):
    half, empty, new = (tmp_path / f".{name}.db.x.irislatch.draft" for name in "abc")
    half.write_text("half a backup")
    empty.touch()
    os.utime(empty, (0, 0))
    new.touch()
    three.admin.unlock("s-1")
    assert [each.exists() for each in (half, empty, new)] == [False, False, True]


def test_a_changed_key_keeps_everything_and_shuts_out_the_old(three, store, eye, tmp_path):
    secret = three.admin.add_key("verify")[1]
    three.erase("s-3")
    three.admin.backup(tmp_path / "before.db")
    for _ in range(5):
        three.serving("door").verify("s-2", eye(4))
    old_key = shutil.copy(three.store.key_file, tmp_path / "stolen.key")
    old_records = [sealed for (sealed,) in sql(store, "SELECT sealed FROM slots") if any(sealed)]
    for _ in range(2):
        with Verifier(store) as other:
            other.admin.rekey()
    assert three.identify(eye(1, 1)).subject == "s-1"
    assert three.subject("s-2").locked_for > 0
    with three.store.reading() as records:
        assert records.api_keys.find(secret)
        assert records.removals.erasures_of(id_digest("s-3"))
        assert len(list(records.removals.erasures())) == 1
    assert not any(sealed[:32] in read_elsewhere(store) for sealed in old_records)
    assert not three.admin.restore(tmp_path / "before.db").conflicts
    with Verifier(store, key_file=old_key) as thief, pytest.raises(IrisError, match="wrong key"):
        thief.subjects()
    with Verifier(tmp_path / "new.db") as new:
        new.admin.restore(tmp_path / "before.db", key_file=three.store.key_file, onto_empty=True)
        assert new.verify("s-1", eye(1, 1))
    with (
        Verifier(new.store.path, key_file=old_key) as thief,
        pytest.raises(IrisError, match="wrong"),
    ):
        thief.subjects()


def test_a_damaged_date_purges_nobody(three, store, eye):
    three.admin.amend("s-1", expires="2999-01-01")
    sql(store, "UPDATE people SET purge_from = 1")
    assert three.admin.purge() == 0


def test_a_store_that_is_replaced_while_open_is_an_error(three, store):
    three.subjects()
    shutil.copy(store.rename(store.with_name("moved.db")), store)
    with pytest.raises(IrisError, match="moved or replaced"):
        three.subjects()


def test_a_stopped_change_of_key_loses_nothing(three, eye, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("irislatch.store.audit.Audit.record", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            three.admin.rekey()
    three.close()
    assert three.verify("s-1", eye(1, 1))
    three.admin.rekey()
    assert three.verify("s-1", eye(1, 1))


def test_a_changed_site_key_refuses_the_old_one_s_exports(cli, eye):
    cli("enroll", "s-1", eye(1))
    cli("store", "site-key", "site.key")
    cli("store", "export", "old.irlx", "--site-key", "site.key")
    assert cli("store", "site-key", "site.key").code == 2
    assert "rekey" in cli("store", "site-key", "irislatch.db.key", "--replace").err
    assert cli("store", "site-key", "site.key", "--replace").code == 0
    assert "another site key" in cli("store", "import", "old.irlx", "--site-key", "site.key").err


def test_decisions_go_on_while_an_erasure_waits_for_a_reader(three, store, eye):
    three.warm_up()
    with (
        closing(sqlite3.connect(store, isolation_level=None)) as reader,
        ThreadPoolExecutor() as pool,
    ):
        reader.execute("BEGIN").execute("SELECT * FROM people").fetchall()
        erasures = [pool.submit(three.erase, subject) for subject in ("s-1", "s-2")]
        until(lambda: names(three) == ["s-3"])
        assert three.verify("s-3", eye(3, 1))
        assert not any(each.done() for each in erasures)
        reader.rollback()
        assert [each.result() for each in erasures] == [1, 1]


def test_decisions_go_on_in_the_middle_of_an_import(three, kiosk, export, take, eye, monkeypatch):
    source, rng = kiosk("source"), np.random.default_rng(0)
    for number in range(6):
        plant(
            source.store.path,
            f"new-{number}",
            [random_template(rng, three.encoder.bundle.manifest.code)],
        )
    data, seen = export(source), []

    def pause(_):
        assert three.verify("s-1", eye(1, 1))
        seen.append(len(names(three)))

    monkeypatch.setattr(file, "TURN_SECONDS", 0)
    monkeypatch.setattr(file.time, "sleep", pause)
    assert take(three, data).added == 6
    assert set(seen) >= {4, 5, 6, 7, 8, 9}


def test_after_warming_up_a_garbage_collection_skips_the_libraries(three):
    three.warm_up()
    assert not any(each is vars(np) for each in gc.get_objects())


def test_no_two_programs_commit_or_checkpoint_at_once(three, store):
    """Older SQLite can corrupt a database if they do."""
    unlocked = []

    def require_lock(statement):
        if statement.startswith(("COMMIT", "PRAGMA wal_checkpoint", "UPDATE")):
            with open(f"{store}-wal", "rb") as log:  # noqa: PTH123
                try:
                    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    unlocked.append(statement)
                except BlockingIOError:
                    unlocked.append(None)

    with three.store.writing("test") as records:
        records.database.set_trace_callback(require_lock)
    three.erase("s-1")
    assert set(unlocked) == {None}

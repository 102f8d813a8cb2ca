"""Moving enrollments: backup, restore, export, import and new weights."""

import io
import itertools
import json
from dataclasses import replace

import pytest

from helpers.stores import names
from irislatch import Encoder, EnrollmentConflict, IrisError, Verifier
from irislatch.store.key import Key


def test_an_export_carries_everything_and_can_be_imported_again(kiosk, export, take, eye):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("Zoë", {"left": eye(1), "right": eye(2)}, consent="v1", expires="2040-01-01")
    first.verify("Zoë", eye(1, 1))
    data = export(first)
    assert "Zoë".encode() not in data
    assert [take(second, data).added, take(second, data).added] == [1, 0]
    assert second.subjects() == first.subjects()
    assert second.identify(eye(2, 1)).subject == "Zoë"


def test_erasure_wins_in_any_order(kiosk, export, take, eye):
    source = kiosk("source")
    source.enroll("leaves", eye(1))
    source.enroll("returns", eye(2))
    files, since = [export(source)], source.admin.position().revision
    source.erase("leaves")
    source.erase("returns")
    files, since = [*files, export(source, since)], source.admin.position().revision
    source.enroll("returns", eye(2, 1))
    files.append(export(source, since))
    for number, order in enumerate(itertools.permutations(files)):
        target = kiosk(number)
        assert not any(take(target, data).conflicts for data in order)
        assert target.subjects() == source.subjects()


def test_a_replaced_eye_does_not_come_back(kiosk, export, take, eye):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), "left")
    take(second, old := export(first))
    assert second.identify(eye(1, 1))
    first.enroll("s-1", eye(2), "left", replace=True)
    for target, data in ((second, export(first)), (first, old), (second, old)):
        assert not take(target, data).conflicts
        assert [bool(target.identify(eye(n, 1))) for n in (1, 2)] == [False, True]


def test_changes_made_apart_end_the_same(kiosk, export, take, eye):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1), "left")
    take(second, export(first))
    first.admin.amend("s-1", expires="2040-01-01")
    second.enroll("s-1", eye(2), "right", add=True, expires="2035-01-01")
    ours, theirs = export(first), export(second)
    take(first, theirs)
    take(second, ours)
    assert first.subjects() == second.subjects()
    assert (first.subject("s-1").expires_at[:3], first.subject("s-1").templates) == ("203", 2)


def test_conflicts_are_reported_and_left_out(kiosk, export, take, eye):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("shared", eye(5), "left")
    take(second, export(first))
    for verifier, people in (
        (first, {"same-id": 1, "alias": 2, "fine": 3}),
        (second, {"same-id": 4, "name": 2}),
    ):
        for subject, identity in people.items():
            verifier.enroll(subject, eye(identity))
    first.enroll("shared", eye(6), "right", add=True)
    second.enroll("shared", eye(7), "right", add=True)
    report = take(second, export(first))
    assert {each.subject for each in report.conflicts} == {"same-id", "alias", "shared"}
    assert names(second) == ["fine", "name", "same-id", "shared"]
    assert not second.verify("same-id", eye(1, 1))
    assert not second.verify("shared", eye(6, 1))


def test_a_gap_between_exports_is_reported(kiosk, export, take, eye):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1))
    since = first.admin.position().revision
    first.enroll("s-2", eye(2))
    assert take(second, export(first, since)).missing_since == 0
    assert names(second) == ["s-2"]


def test_a_bad_export_changes_nothing(kiosk, export, take, eye, tmp_path):
    first, second = kiosk("first"), kiosk("second")
    first.enroll("s-1", eye(1))
    second.enroll("s-2", eye(2))
    data = export(first)
    flipped = data[:-5] + bytes([data[-5] ^ 1]) + data[-4:]
    newer = data[:4] + b"\x09" + data[5:]
    for bad, cause in (
        (data[:-1], "truncated"),
        (flipped, "damaged"),
        (b"", "not an"),
        (newer, "newer"),
    ):
        with pytest.raises(IrisError, match=cause):
            take(second, bad)
    Key.create(tmp_path / "other.key")
    with pytest.raises(IrisError, match="another site key"):
        second.admin.import_changes(io.BytesIO(data), tmp_path / "other.key")
    assert names(second) == ["s-2"]
    assert second.identify(eye(1, 1)).outcome == "no_match"


@pytest.mark.parametrize("content", [b"I", b"IR", b"IRLX" * 500])
def test_restore_refuses_what_is_no_backup(cli, tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    refused = cli("store", "restore", "other", "--yes")
    cause = "is not a backup" if len(content) > 1 else "There is no backup"
    assert (refused.code, cause in refused.err) == (2, True)
    assert [file.name for file in tmp_path.iterdir()] == ["other"]


def test_restore_keeps_erasures_keys_and_lockouts(kiosk, eye, tmp_path):
    verifier = kiosk("first")
    for number, subject in enumerate(["leaves", "stays"]):
        verifier.enroll(subject, eye(number))
    verifier.admin.set_up()
    verifier.admin.backup(backup := tmp_path / "backup.db")
    before = backup.read_bytes()
    verifier.erase("leaves")
    verifier.enroll("later", eye(3))
    with verifier.store.writing("test") as records:
        records.api_keys.revoke("verify")
    for _ in range(5):
        verifier.serving("door").verify("stays", eye(4))
    verifier.admin.restore(backup)
    assert names(verifier) == ["later", "stays"]
    assert verifier.subject("stays").locked_for > 0
    with verifier.store.reading() as records:
        assert [key.name for key in records.api_keys.all()] == ["admin"]
    assert backup.read_bytes() == before
    with pytest.raises(IrisError, match="already exists"):
        verifier.admin.backup(backup)


@pytest.mark.parametrize("is_set_up", [False, True])
def test_restore_onto_an_empty_device_asks_first(cli, eye, is_set_up, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    cli("enroll", "s-1", eye(1))
    assert "irislatch.db.key" in cli("store", "backup", "backup.db").out
    if is_set_up:
        cli("init", "--store", "new.db")
    restore = ["store", "restore", "backup.db", "--store", "new.db"]
    refused = cli(*restore, "--key-file", "irislatch.db.key")
    assert (refused.code, "erased since" in refused.err) == (2, True)
    assert "new.db.key" in cli(*restore, "--yes").err
    assert cli(*restore, "--yes", "--key-file", "irislatch.db.key").code == 0
    assert cli("verify", "s-1", eye(1, 1), "--store", "new.db").code == 0


def test_export_and_import_commands(cli, eye, tmp_path):
    cli("store", "site-key", "site.key")
    (tmp_path / "irislatch.toml").write_text('site_key = "site.key"')
    cli("enroll", "s-1", eye(1))
    revision = json.loads(cli("store", "export", "all.irlx", "--json").out)["revision"]
    cli("store", "export", "none.irlx", "--since", revision)
    assert (tmp_path / "none.irlx").stat().st_size < 1000
    assert cli("store", "import", "all.irlx", "--store", "b.db").out.startswith("1 added")
    cli("enroll", "s-1", eye(2), "--store", "c.db")
    assert cli("store", "import", "all.irlx", "--store", "c.db").code == 3


def test_people_move_to_new_weights_as_they_match(store, eye):
    with Verifier(store, bundle="paper") as verifier:
        verifier.enroll("comes", {"left": eye(1), "right": eye(2)})
        verifier.enroll("away", eye(3))
    with Verifier(store) as verifier:
        assert verifier.encoder.bundle == Encoder("paper").bundle
        assert verifier.verify("comes", eye(1, 1))
        assert verifier.subject("comes").templates == 2
        verifier.admin.upgrade("default")
        verifier.enroll("new", eye(4))
        with pytest.raises(EnrollmentConflict, match="'away'"):
            verifier.enroll("alias", eye(3, 1))
        assert not verifier.verify("comes", eye(5))
        assert all(verifier.verify("comes", eye(1)) for _ in range(2))
        assert (verifier.subject("comes").templates, verifier.admin.left_behind()) == (
            3,
            ["away", "comes"],
        )
        assert verifier.identify(eye(2)).subject == "comes"
        assert (verifier.admin.left_behind(), verifier.admin.finish_upgrade()) == (["away"], 2)
        assert [verifier.identify(eye(n, 1)).subject for n in range(1, 6)] == [
            "comes",
            "comes",
            "away",
            "new",
            None,
        ]


def test_a_weak_match_never_becomes_a_template(store, eye, monkeypatch):
    with Verifier(store, bundle="paper") as verifier:
        verifier.enroll("s-1", eye(1))
    with Verifier(store) as verifier:
        verifier.admin.upgrade()
        assert verifier.verify("s-1", eye(1, 1, blur=4.2))
        real = Encoder.threshold
        monkeypatch.setattr(Encoder, "threshold", lambda self, fmr: real(self, fmr) * (fmr > 1e-8))
        assert verifier.verify("s-1", eye(1, 1))
        assert verifier.admin.left_behind() == ["s-1"]


@pytest.mark.parametrize("ours", [-0.02, 0.02])
def test_an_upgrade_under_the_same_code_loosens_no_threshold(verifier, eye, ours):
    verifier.enroll("s-1", eye(1))
    shipped = verifier.encoder.bundle.manifest.calibration
    moved = replace(shipped, distances=tuple(each + ours for each in shipped.distances))
    verifier.admin.thresholds.set(verifier.encoder.code_id, moved)
    verifier.admin.upgrade()
    assert verifier.encoder.threshold() == pytest.approx(shipped.threshold(1e-6) + min(ours, 0))


def test_a_named_bundle_must_be_one_of_the_stores(verifier, store, eye):
    verifier.enroll("s-1", eye(1))
    with Verifier(store, bundle="paper") as named, pytest.raises(IrisError, match="holds code"):
        named.enroll("s-2", eye(2))


def test_default_names_a_stores_own_bundle_until_an_upgrade(cli, store, eye, encoder, tmp_path):
    with Verifier(store, bundle="paper") as verifier:
        verifier.enroll("s-1", eye(1))
    (tmp_path / "irislatch.toml").write_text(f'bundle = "default"\nstore = "{store.name}"')
    assert cli("verify", "s-1", eye(1, 1)).code == 0
    assert cli("enroll", "s-2", eye(2), "--bundle", "default").code == 0
    with Verifier(store, bundle="default") as verifier:
        assert verifier.encoder.code_id == Encoder("paper").code_id
        assert verifier.identify(eye(2, 1)).subject == "s-2"
        assert cli("store", "upgrade", "--bundle", "default").code == 0
        assert verifier.encoder.code_id == encoder.code_id
        assert verifier.verify("s-1", eye(1, 1))
    with Verifier(tmp_path / "new.db", bundle="default") as verifier:
        assert verifier.encoder.code_id == encoder.code_id

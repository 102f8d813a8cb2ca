"""What users stored must open in every later release. Never regenerate these files or bytes."""

import shutil

import numpy as np
import pytest

from helpers.paths import DATA
from irislatch import Encoder, IrisError, Template, Verifier, compare
from irislatch.core.template import CodeFormat


def test_a_version_1_store_still_knows_its_people(store):
    shutil.copy(DATA / "store-v1.sqlite", store)
    with Verifier(store) as verifier:
        listed = [(each.subject, each.eyes, each.templates) for each in verifier.subjects()]
        assert listed == [("007", ("left", "right"), 3), ("Zoë", ("unknown",), 1)]
        assert verifier.verify("007", DATA / "store-v1-probe.png").distance < 0.1
        assert verifier.verify("Zoë", DATA / "store-v1-probe.png").outcome == "no_match"
    assert b"Zo\xc3\xab" not in store.read_bytes(), "it is encrypted now"


def test_a_failed_migration_leaves_a_version_1_store_whole(store, monkeypatch):
    shutil.copy(DATA / "store-v1.sqlite", store)
    with monkeypatch.context() as patch, Verifier(store) as verifier:
        patch.setattr("irislatch.store.audit.Audit.record", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            verifier.subjects()
    assert store.read_bytes() == (DATA / "store-v1.sqlite").read_bytes()


def test_a_version_2_store_and_a_version_1_export_still_open(store, tmp_path):
    shutil.copy(DATA / "store-v2.sqlite", store)
    (key := tmp_path / "test.key").write_text("42" * 32)
    with Verifier(store, key_file=key) as verifier, (DATA / "export-v1.bin").open("rb") as export:
        first, second = verifier.subjects()
        assert (first.subject, first.eyes, first.consent.purpose) == (
            "007",
            ("left", "right"),
            "the door",
        )
        assert (second.subject, second.expires_at) == ("Zoë", "2999-01-01T00:00:00+00:00")
        assert verifier.identify(DATA / "store-v1-probe.png").subject == "007"
        with verifier.store.reading() as records:
            assert (
                records.api_keys.find("irl_pFesVHJ469TkaRCxwnme8lnohXFfax1kLcZ9JQOKfw4").name
                == "door"
            )
        assert verifier.admin.import_changes(export, key).erased == 1


def test_a_version_1_template_is_laid_out_as_documented():
    header = "49524c54 0100 0123456789abcdef 0100 0200 0300 0100 04000000"
    words = "01000000 03000000  02000000 03000000  03000000 01000000"
    template = Template.from_bytes(bytes.fromhex(header + words + "3d9f5687"))
    assert template.format == CodeFormat("0123456789abcdef", (1, 2, 3), 1, 4)
    assert np.array_equal(template.code, [[[1, 0, 1], [0, 1, 1]]])
    assert np.array_equal(template.mask, [[[1, 1, 1], [1, 1, 0]]])


def test_the_released_weights_are_found_by_a_saved_template_s_code():
    encoder = Encoder("7cc1717ab34a596a")
    assert encoder.bundle == Encoder("v1").bundle
    assert b"outline" not in encoder.bundle.files["bundle.json"], "0.1.0 would refuse an export"
    with pytest.raises(IrisError, match=r"Encoder\(saved.format.id\)"):
        compare(*(each.encode(DATA / "store-v1-probe.png") for each in (encoder, Encoder())))


def test_doctor_checks_the_store_s_own_weights(cli, store):
    shutil.copy(DATA / "store-v1.sqlite", store)
    (models,) = (
        line for line in cli("doctor", "--store", store).out.splitlines() if "models" in line
    )
    assert "7cc1717ab34a596a" in models
    assert "store upgrade" in models

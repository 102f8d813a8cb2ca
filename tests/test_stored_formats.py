"""What users stored must open in every later release. Never regenerate these files or bytes."""

import shutil
from pathlib import Path

import numpy as np

from irislatch import Template, Verifier
from irislatch.template import CodeFormat

DATA = Path(__file__).parent / "data"  # made from rendered eyes


def test_a_version_1_store_still_knows_its_people(store):
    shutil.copy(DATA / "store-v1.sqlite", store)
    with Verifier(store) as verifier:
        listed = [(each.subject, each.eyes, each.templates) for each in verifier.subjects()]
        assert listed == [("007", ("left", "right"), 3), ("Zoë", ("unknown",), 1)]
        assert verifier.verify("007", DATA / "store-v1-probe.png").distance < 0.1
        assert verifier.verify("Zoë", DATA / "store-v1-probe.png").outcome == "no_match"


def test_a_version_1_template_is_laid_out_as_documented():
    header = "49524c54 0100 0123456789abcdef 0100 0200 0300 0100 04000000"
    words = "01000000 03000000  02000000 03000000  03000000 01000000"
    template = Template.from_bytes(bytes.fromhex(header + words + "3d9f5687"))
    assert template.format == CodeFormat("0123456789abcdef", (1, 2, 3), 1, 4)
    assert np.array_equal(template.code, [[[1, 0, 1], [0, 1, 1]]])
    assert np.array_equal(template.mask, [[[1, 1, 1], [1, 1, 0]]])

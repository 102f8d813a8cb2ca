"""One code ID stands for one way of making templates, however a bundle arrives."""

import io
from dataclasses import replace

import numpy as np
import onnx
import pytest

from helpers.stores import names
from irislatch import IrisError, Verifier
from irislatch.inference.bundle import FEAT_NET, LOCATOR, MASK_NET, Bundle
from irislatch.store.key import Key

SHIPPED = Bundle.load()
CODE, RULE = SHIPPED.manifest.code, SHIPPED.manifest.binarization


def with_fields(**fields):
    return Bundle(SHIPPED.manifest.model_copy(update=fields), SHIPPED.networks)


def with_scaled(network, factor):
    """Its last convolution's weights. The bytes change even if the factor is 1."""
    model = onnx.load_from_string(SHIPPED.graph(network))
    model.doc_string = "exported again"
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    (weights,) = (each for each in model.graph.initializer if each.name == last.input[1])
    scaled = onnx.numpy_helper.to_array(weights) * np.float32(factor)
    weights.CopyFrom(onnx.numpy_helper.from_array(scaled, weights.name))
    return SHIPPED.with_networks({**SHIPPED.networks, network: model.SerializeToString()})


CHANGED = {
    "code.max_shift": with_fields(code=replace(CODE, max_shift=CODE.max_shift + 1)),
    "code.full_overlap": with_fields(code=replace(CODE, full_overlap=1000)),
    "code.shape": with_fields(code=replace(CODE, shape=(*CODE.shape[:2], 2 * CODE.shape[2]))),
    "strip_shape": with_fields(strip_shape=(32, 256)),
    "binarization.fragile_band": with_fields(binarization=replace(RULE, fragile_band=0.123)),
    MASK_NET: with_scaled(MASK_NET, 0.8),
    FEAT_NET: with_scaled(FEAT_NET, -1),
}


@pytest.mark.parametrize("what", CHANGED)
def test_a_changed_code_replaces_nothing(cli, verifier, store, eye, tmp_path, what):
    verifier.enroll("s-1", eye(1))
    CHANGED[what].save(tmp_path / "changed")
    for words in (["store", "upgrade"], ["verify", "s-1", eye(1, 1)], ["calibrate", "--undo"]):
        with pytest.MonkeyPatch.context() as patch:
            if words[0] == "verify":
                patch.setenv("IRISLATCH_BUNDLE", "./changed")
            else:
                words += ["--bundle", "./changed"]
            refused = cli(*words, "--store", store)
        assert (refused.code, refused.err.count("\n")) == (2, 1)
        assert f"its {what} " in refused.err
    with pytest.raises(IrisError, match=f"its {what} "):
        SHIPPED.save(tmp_path / "changed")
    assert verifier.encoder.bundle == SHIPPED
    assert verifier.verify("s-1", eye(1, 1))


@pytest.mark.parametrize(
    ("network", "factor"), [(FEAT_NET, 1.00001), (MASK_NET, 1), (LOCATOR, 1.1)]
)
def test_another_export_or_locator_is_the_same_code(verifier, store, eye, network, factor):
    verifier.enroll("s-1", eye(1))
    with Verifier(store, bundle=(bundle := with_scaled(network, factor))) as named:
        assert named.verify("s-1", eye(1, 1))
        assert named.encoder.bundle == bundle
    verifier.admin.upgrade(bundle)
    assert verifier.encoder.bundle == bundle
    assert verifier.verify("s-1", eye(1, 1))


@pytest.mark.parametrize("what", ["code.max_shift", "binarization.fragile_band", FEAT_NET])
@pytest.mark.parametrize("way", ["import", "restore"])
def test_people_of_a_changed_code_are_left_out(verifier, eye, tmp_path, what, way):
    verifier.enroll("ours", eye(1))
    Key.create(site_key := tmp_path / "site.key")
    with Verifier(tmp_path / "other.db", bundle=CHANGED[what]) as other:
        other.enroll("theirs", eye(2))
        other.admin.export_changes(export := io.BytesIO(), site_key)
        other.admin.backup(backup := tmp_path / "backup.db")
    if way == "import":
        merged = verifier.admin.import_changes(io.BytesIO(export.getvalue()), site_key)
    else:
        merged = verifier.admin.restore(backup, key_file=other.store.key_file)
    assert [(each.subject, f"its {what} " in each.message) for each in merged.conflicts] == [
        ("theirs", True)
    ]
    assert names(verifier) == ["ours"]
    assert verifier.identify(eye(1, 1)).subject == "ours"


def test_a_store_that_took_a_changed_geometry_can_be_given_the_right_one(verifier, eye):
    verifier.enroll("s-1", eye(1))
    with verifier.store.writing("test") as records:
        records.bundles.write(CHANGED["code.max_shift"])  # as release 0.1.0 allowed
    with pytest.raises(IrisError, match="cannot be compared"):
        verifier.verify("s-1", eye(1, 1))
    verifier.admin.upgrade(SHIPPED)
    assert verifier.verify("s-1", eye(1, 1))


def test_new_weights_that_cannot_run_are_refused(verifier, eye):
    verifier.enroll("s-1", eye(1))
    paper = Bundle.load("paper")
    with pytest.raises(IrisError, match="cannot load"):
        verifier.admin.upgrade(paper.with_networks(dict.fromkeys(paper.networks, b"no graph")))
    assert verifier.encoder.bundle == SHIPPED

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from helpers.stores import QUIET
from irislatch import Encoder, IrisError, compare
from irislatch.datasets.manifest import Sample, read_manifest, write_manifest
from irislatch.inference.bundle import SHIPPED, Bundle, bundle_folder
from irislatch.inference.engine_builder import input_shape
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.vision.pyramid import Pyramid
from irislatch_deploy import lighter_graphs
from irislatch_deploy.export import to_bundle
from irislatch_deploy.onnx_graph import Graph
from irislatch_trainer.data.cameras import hold_out
from irislatch_trainer.data.circle_fit import fit_boundaries
from irislatch_trainer.data.clutter import clear_iris
from irislatch_trainer.data.distant import distant_camera
from irislatch_trainer.data.strips import Unwrapper
from irislatch_trainer.loop import run
from irislatch_trainer.loop.process_group import ProcessGroup
from irislatch_trainer.networks.weights import Weights, fingerprint
from irislatch_trainer.recipes import RECIPES, LocatorPlan, Recipe, Schedule
from irislatch_trainer.train import train


def test_train_export_and_verify(cli, manifest, eye):
    trained = cli("train", manifest, "--recipe", "quick", "--out", "run", "--workers", 0)
    assert trained.code == 0, trained.err
    exported = cli("export", "run", "--out", "mine", "--json")
    assert exported.code == 0, exported.err
    assert json.loads(exported.out)["code_id"] != Encoder().bundle.manifest.code.id
    assert cli("enroll", "s-1", eye(1), "--bundle", "mine").code == 0
    # Nine held-out eyes can calibrate a loose rate only.
    assert cli("verify", "s-1", eye(1, 1), "--fmr", 1e-3).code == 0
    assert cli("verify", "s-1", eye(2), "--fmr", 1e-3).code == 1


def test_fine_tuning_changes_only_featnet(cli, manifest, tmp_path, eye, monkeypatch):
    monkeypatch.setitem(
        RECIPES, "fine-tune", replace(RECIPES["fine-tune"], feat_net=Schedule(3, 4, 1e-4))
    )
    assert cli("train", manifest, "--from", "paper", "--workers", 0).code == 0
    assert cli("export").code == 0
    base = Weights.load(bundle_folder("paper"))
    tuned = Weights.load(tmp_path / "runs/default/bundle")
    same = [
        fingerprint(a) == fingerprint(b) for a, b in zip(base.networks, tuned.networks, strict=True)
    ]
    assert same == [True, True, False]
    encoder = Encoder(tmp_path / "runs/default/bundle")
    assert compare(encoder.encode(eye(1)), encoder.encode(eye(1, 1))).distance < 0.3


def test_a_resumed_run_equals_an_unbroken_one(manifest, tmp_path, monkeypatch):
    recipe = replace(RECIPES["paper"], mask_net=Schedule(2, 2, 1e-3), feat_net=Schedule(4, 3, 1e-3))
    train([manifest], tmp_path / "whole", recipe, QUIET, workers=1)
    rate = run._learning_rate
    steps = []

    def counted_rate(schedule, step):
        steps.append(step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return rate(schedule, step)

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(run, "_learning_rate", counted_rate)
    with pytest.raises(KeyboardInterrupt):
        train([manifest], tmp_path / "broken", recipe, QUIET, workers=0)
    train([manifest], tmp_path / "broken", recipe, QUIET, workers=0)
    assert steps == [0, 1, 0, 1, 2, 2, 3]
    whole = Weights.load(tmp_path / "whole").networks
    broken = Weights.load(tmp_path / "broken").networks
    assert fingerprint(whole) == fingerprint(broken)
    with pytest.raises(IrisError, match="other data, recipe or seed"):
        train([manifest], tmp_path / "whole", recipe, QUIET, seed=1)


def test_every_stage_runs_in_mixed_precision(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "has_fast_bfloat16", lambda _: True)
    monkeypatch.setattr("irislatch_trainer.train.DISTANT_EYES", 6)
    brief = Schedule(1, 4, 1e-4)
    recipe = Recipe(None, 6, LocatorPlan(None, 4, brief), brief, brief, brief, brief)
    train([manifest], tmp_path, recipe, QUIET, workers=0)
    base = Weights.load(bundle_folder("default")).networks
    tuned = Weights.load(tmp_path).networks
    for before, after in zip(base.parameters(), tuned.parameters(), strict=True):
        assert 0 < (before - after).abs().max() < 1e-3


def test_only_precisions_that_make_no_more_errors_are_kept(
    cli, manifest, tmp_path, monkeypatch, eye
):
    to_8_bits = lighter_graphs._to_8_bits

    def with_opposite_bits(graph, calls, form):
        """As good as ever among its own templates, and useless with those of FP32."""
        model = onnx.load_from_string(to_8_bits(graph, calls, form))
        if form == "int8" and model.graph.output[0].name == "features":
            model.graph.node.append(onnx.helper.make_node("Neg", ["features"], ["opposite"]))
            model.graph.output[0].name = "opposite"
        return model.SerializeToString()

    monkeypatch.setattr(lighter_graphs, "RANGE_IMAGES", 6)
    monkeypatch.setattr(lighter_graphs, "_to_8_bits", with_opposite_bits)
    write_manifest(few := manifest.with_name("few.csv"), read_manifest(manifest, "all")[:30])
    result = cli("quantize", few, "--bundle", "default", "--out", "light", "--json")
    assert result.code == 3
    assert [each["passes"] for each in json.loads(result.out)["results"]] == [True, False, True]
    half = Encoder(tmp_path / "light", precision="fp16").encode(eye(1))
    assert compare(half, Encoder(precision="fp32").encode(eye(1))).distance < 0.01
    assert b"Tile" in Bundle.load(tmp_path / "light").graph("featnet.onnx", "uint8")
    with pytest.raises(IrisError, match="fp32, fp16, uint8, not 'int8'"):
        Encoder(tmp_path / "light", precision="int8")


def test_a_two_eye_frame_gives_its_labeled_eye_and_no_face_is_kept(encoder, tmp_path):
    eyes = [render_eye(n, Shot(size=(400, 300), radius=66)).image for n in (1, 2)]
    samples = [Sample(tmp_path / f"{side}.png", "s", side) for side in ("right", "left")]
    for sample in samples:
        Image.fromarray(np.hstack(eyes)).save(sample.path)
    here = run.Run(tmp_path, 0, ProcessGroup(torch.device("cpu")), 0, QUIET)
    locator = encoder.networks.locator
    strips = Unwrapper(here, locator, "ellipses").camera(0, samples).records["strip"]
    for strip, alone in zip(strips, eyes, strict=True):
        assert np.corrcoef(strip.ravel(), encoder.inspect(alone).strip.ravel())[0, 1] > 0.95
    copies = distant_camera(here, "distant", samples, locator, eyes=2)
    assert len(copies) == 2
    for copy in copies:
        (capture,) = encoder.captures(copy.path)
        own = encoder.encode(eyes[("right", "left").index(copy.eye)])
        assert compare(capture.stages.template, own).distance < encoder.threshold()


def test_held_out_subjects_are_not_trained_on(manifest):
    samples = read_manifest(manifest, "train")
    kept, aside = hold_out(samples, manifest)
    assert len(kept) + len(aside) == len(samples)
    assert len({s.subject for s in aside} - {s.subject for s in kept}) == 9
    assert set(hold_out(samples[::-1], manifest)[1]) == set(aside)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_graphs_are_their_weights_at_opset_17(name, eye):
    shipped = Bundle.load(name)
    rebuilt, _ = to_bundle(Weights.load(bundle_folder(name)))
    assert rebuilt.manifest.code == shipped.manifest.code
    first = Encoder(shipped, precision="fp32").inspect(eye(1))
    frame = Pyramid(first.image)
    again = Encoder(rebuilt, precision="fp32").describe(frame, first.boundaries)
    first = Encoder(shipped, precision="fp32").describe(frame, first.boundaries)
    assert again.features == pytest.approx(first.features, abs=0.01)
    assert np.allclose(Encoder(rebuilt).inspect(eye(1)).boundaries, first.boundaries, atol=1.5)
    for graph in (*shipped.networks.values(), *rebuilt.networks.values()):
        model = onnx.load_from_string(graph)
        assert [opset.version for opset in model.opset_import] == [17]
        session = onnxruntime.InferenceSession(graph)
        rng = np.random.default_rng(0)
        feed = {
            each.name: rng.random(
                (3, *input_shape([-1 if isinstance(n, str) else n for n in each.shape], 64)[1:]),
                np.float32,
            )
            for each in session.get_inputs()
        }
        (batch,) = session.run(None, feed)
        (last,) = session.run(None, {k: v[2:] for k, v in feed.items()})
        assert np.allclose(batch[2:], last, atol=1e-3)


def test_export_notices_a_graph_that_differs():
    graph = Graph(torch.nn.Conv2d(1, 1, 3).requires_grad_(False), torch.nn.Module.__call__)
    inputs = {"image": torch.rand(2, 1, 8, 8)}
    exported = graph.to_onnx(inputs, "maps")
    assert graph.check(exported, inputs) < 1e-5
    graph.network.bias += 0.1
    with pytest.raises(IrisError, match="differs from torch"):
        graph.check(exported, inputs)


@pytest.mark.parametrize("openness", [0.65, 0.8, 1.1])
def test_circles_are_recovered_from_a_mask_under_lids(openness):
    _, truth, visible = render_eye(3, Shot(openness=openness, lashes=0, glints=0))
    assert np.array(fit_boundaries(visible)) == pytest.approx(np.array(truth), abs=1.5)


def test_lashes_and_glints_are_labeled_but_not_crypts():
    strip = np.random.default_rng(0).normal(0.5, 0.01, (64, 512)).astype(np.float32)
    between_lids = np.ones_like(strip)
    between_lids[50:, :60] = 0
    strip[20:55, 20:22] = strip[20:30, 45:48] = 0.2
    strip[30:34, 250:254] = 1
    clear = clear_iris(strip, between_lids)
    assert (clear[25, 21], clear[32, 252], clear[25, 46]) == (0, 0, 1)

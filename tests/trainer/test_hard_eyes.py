"""FeatNet's second stage, in which it gains a Context block and sees hard eyes more often."""

import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from helpers.stores import QUIET
from irislatch import Encoder, compare
from irislatch.datasets.manifest import read_manifest
from irislatch.inference.bundle import FEAT_NET, bundle_folder
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch_deploy import lighter_graphs
from irislatch_deploy.export import to_bundle
from irislatch_deploy.tiling import tile_instead_of_resize
from irislatch_trainer.data.hard_eyes import ODDS, odds_of_eyes
from irislatch_trainer.data.strip_batches import EyeBatches
from irislatch_trainer.data.strips import RECORD, Strips
from irislatch_trainer.loop import run
from irislatch_trainer.loop.process_group import ProcessGroup
from irislatch_trainer.networks.architectures import DEFAULT, WITH_CONTEXT
from irislatch_trainer.networks.weights import Weights, fingerprint
from irislatch_trainer.recipes import RECIPES, Schedule
from irislatch_trainer.train import _with_context, train

CPU = torch.device("cpu")
FINE_TUNE = replace(RECIPES["fine-tune"], feat_net=Schedule(1, 4, 1e-4))
RECIPE = replace(FINE_TUNE, hard_eyes=Schedule(3, 4, 1e-3, "muon"))


@pytest.fixture(scope="module")
def finished(small_manifest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train([small_manifest], folder, RECIPE, QUIET, workers=0)
    return folder


def strips_of(path, pairs):
    """A camera with one eye for each pair of strips."""
    records = np.zeros(2 * len(pairs), RECORD)
    records["eye"] = np.arange(len(records)) // 2
    records["dilation"] = 0.4
    records["strip"] = np.concatenate(pairs)
    np.save(path, records)
    return Strips(path)


def test_the_grown_featnet_starts_with_the_same_features(tmp_path):
    base = Weights.load(bundle_folder("default"))
    small = replace(base, architecture=DEFAULT, feat_net=DEFAULT.feat_net().eval())
    grown = _with_context(run.Run(tmp_path, 0, ProcessGroup(CPU), 0, QUIET), small)
    grown.feat_net.eval()
    strips = torch.rand(2, 1, 64, 512)
    assert grown.feat_net.state_dict().keys() > small.feat_net.state_dict().keys()
    assert grown.features(strips)[0].equal(small.features(strips)[0])


def test_an_eye_is_hard_if_its_pairs_are_far_apart_but_not_as_far_as_strangers(finished, tmp_path):
    camera = Strips(finished / "strips-0.npy")
    strip = camera.records["strip"][camera.eyes[0][0]]
    stranger = camera.records["strip"][camera.eyes[1][0]]
    partly = strip.copy()
    partly[:, 170:] = stranger[:, 170:]
    camera = strips_of(
        tmp_path / "strips.npy", [(strip, strip), (strip, partly), (strip, stranger)]
    )
    easy, hard, mislabeled = odds_of_eyes(camera, Weights.load(bundle_folder("v1")), CPU)
    assert easy == min(ODDS)
    assert hard > 2 * easy
    assert hard > 2 * mislabeled


def test_hard_eyes_are_drawn_more_often_in_a_loader_process_too(tmp_path):
    camera = strips_of(tmp_path / "strips.npy", np.full((4, 2, 64, 512), 100))
    batches = EyeBatches([camera.favoring(np.array([1.0, 1, 5, 1]))], [], hardened=False)
    batches = pickle.loads(pickle.dumps(batches))
    rng = np.random.default_rng(0)
    drawn = [batches(rng, 1)[1][0] for _ in range(100)]
    assert np.bincount(drawn) / 100 == pytest.approx([1 / 8, 1 / 8, 5 / 8, 1 / 8], abs=0.1)


def test_the_stage_trains_the_context_and_resumes(finished, small_manifest, tmp_path, monkeypatch):
    whole = Weights.load(finished)
    assert whole.architecture == WITH_CONTEXT
    assert whole.feat_net.unet.bottom.whole.weight.any()
    rate = run._learning_rate
    steps = []

    def counted_rate(schedule, step):
        steps.append(step)
        if len(steps) == 3:
            raise KeyboardInterrupt
        return rate(schedule, step)

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(run, "_learning_rate", counted_rate)
    with pytest.raises(KeyboardInterrupt):
        train([small_manifest], tmp_path, RECIPE, QUIET, workers=0)
    train([small_manifest], tmp_path, RECIPE, QUIET, workers=0)
    assert steps == [0, 0, 1, 1, 2]
    assert fingerprint(Weights.load(tmp_path).networks) == fingerprint(whole.networks)


def test_its_run_is_exported_and_fine_tuned(finished, small_manifest, tmp_path, eye):
    weights = Weights.load(finished)
    bundle, _ = to_bundle(weights)
    encoder = Encoder(bundle)
    assert compare(encoder.encode(eye(1)), encoder.encode(eye(1, 1))).distance < 0.3
    train([small_manifest], tmp_path, FINE_TUNE, QUIET, base=finished, workers=0)
    tuned = Weights.load(tmp_path)
    assert tuned.architecture == WITH_CONTEXT
    assert 0 < largest_change(weights.feat_net, tuned.feat_net) < 1e-3


def largest_change(before, after):
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    return max((old - new).abs().max() for old, new in pairs)


def test_the_context_survives_every_precision(finished, small_manifest, monkeypatch):
    weights = Weights.load(finished)
    context = weights.feat_net.unet.bottom
    torch.manual_seed(0)
    context.near.weight.normal_(0, 0.1)  # three steps leave it too faint to be missed
    context.whole.weight.normal_(0, 0.1)
    bundle, _ = to_bundle(weights)
    graph = bundle.graph(FEAT_NET)
    calls = lighter_graphs._real_inputs(bundle, read_manifest(small_manifest, "train")[:6])[
        FEAT_NET
    ]
    strip, visible = calls[0]
    exact = OnnxRunner(graph, 1)(strip, visible)

    def error(lighter):
        return np.abs(OnnxRunner(lighter, 1)(strip, visible) - exact).mean() / np.abs(exact).mean()

    context.whole.weight.zero_()
    without_pooling = to_bundle(weights)[0].graph(FEAT_NET)
    assert error(lighter_graphs._to_fp16(graph)) < 0.01
    assert error(lighter_graphs._to_8_bits(graph, calls, "int8")) < error(without_pooling) / 2

    monkeypatch.setattr(lighter_graphs, "tile_instead_of_resize", lambda model: model)
    resized = lighter_graphs._to_8_bits(graph, calls, "uint8")
    tiled = tile_instead_of_resize(onnx.load_from_string(resized))
    assert [node.op_type for node in tiled.graph.node].count("Tile") == 2
    assert error(tiled.SerializeToString()) == error(resized)
    assert error(resized) < error(without_pooling) / 2

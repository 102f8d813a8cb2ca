"""From a finished run to a bundle."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from irislatch.bench.calibrate import fit_calibration
from irislatch.bench.evaluate import score_set
from irislatch.calibration import Calibration
from irislatch.encoder import Encoder
from irislatch.errors import IrisError
from irislatch.inference.bundle import FEAT_NET, LOCATOR, MASK_NET, Bundle, BundleManifest, digests
from irislatch.manifest import read_manifest
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.template import CodeFormat
from irislatch.vision.locate import View, look
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import unwrap
from irislatch_deploy.onnx_graph import Graph
from irislatch_trainer.networks import STRIP_SHAPE, visible_iris
from irislatch_trainer.weights import WEIGHTS, Weights, fingerprint

MATCH_NOTHING = Calibration((1e-15, 1e-2), (-1, -1), measured_down_to=1)


def export_bundle(run: Path, out: Path, progress: Progress) -> tuple[Bundle, float]:
    """Write the bundle. Returns it, and the largest difference of its outputs from torch's."""
    weights, held_out = Weights.load(run), sorted(run.glob("held-out-*.csv"))
    if not held_out:
        raise IrisError(f"{run} is not a training run: it lists no subjects to calibrate on")
    bundle, error = to_bundle(weights)

    # Scores come from the runtime itself, on the subjects that training set aside.
    encoder = Encoder(bundle)
    cameras = [score_set(encoder, read_manifest(each, "train"), progress)[0] for each in held_out]
    calibration = fit_calibration(cameras)
    bundle = replace(
        bundle, manifest=bundle.manifest.model_copy(update={"calibration": calibration})
    )
    bundle.save(out)
    weights.save(out / WEIGHTS)
    return bundle, error


def to_bundle(weights: Weights) -> tuple[Bundle, float]:
    """The checked graphs, not yet calibrated."""
    views, strips = _check_inputs()
    visible = visible_iris(weights.mask_net, strips)[:, :1]
    graphs = {
        LOCATOR: (
            Graph(weights.locator, lambda net, view: net(view).sigmoid()),
            {"view": views},
            "maps",
        ),
        MASK_NET: (Graph(weights.mask_net, visible_iris), {"strip": strips}, "visible"),
        FEAT_NET: (
            Graph(weights.feat_net, nn.Module.__call__),
            {"strip": strips, "visible": visible},
            "features",
        ),
    }
    networks, parameters, errors = {}, {}, []
    for name, (graph, inputs, output) in graphs.items():
        networks[name] = graph.to_onnx(inputs, output)
        parameters[name] = sum(each.numel() for each in graph.parameters())
        errors.append(graph.check(networks[name], inputs))
    design = weights.architecture
    manifest = BundleManifest(
        code=CodeFormat(
            _code_id(weights), design.code_shape, design.max_shift, design.full_overlap
        ),
        strip_shape=STRIP_SHAPE,
        binarization=design.binarization,
        calibration=MATCH_NOTHING,
        parameters=parameters,
        sha256=digests(networks),
    )
    return Bundle(manifest, networks), max(errors)


def _check_inputs() -> tuple[Tensor, Tensor]:
    views, strips = [], []
    for identity in range(8):
        image, boundaries, _ = render_eye(identity, Shot.random(identity, (320, 240)))
        frame = Pyramid(image)
        views += [[look(frame, View.whole(frame))], [look(frame, View.close_up(boundaries.iris))]]
        strips.append([to_levels(unwrap(frame, boundaries, STRIP_SHAPE))])
    return torch.from_numpy(np.array(views)), torch.from_numpy(np.array(strips))


def _code_id(weights: Weights) -> str:
    """Stands for all that shapes a template's bits. The locator is free to improve under it."""
    design = weights.architecture
    networks = fingerprint(weights.mask_net), fingerprint(weights.feat_net)
    recipe = networks, STRIP_SHAPE, design.code_shape, vars(design.binarization)
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]

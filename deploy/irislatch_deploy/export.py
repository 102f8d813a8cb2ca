"""From a finished run to a bundle."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn

from irislatch.core.calibration import Calibration
from irislatch.core.errors import IrisError
from irislatch.core.template import CodeFormat
from irislatch.datasets.manifest import read_manifest
from irislatch.encoding.encoder import Encoder
from irislatch.evaluation.accuracy.calibrate import fit_calibration
from irislatch.evaluation.accuracy.evaluate import score_set
from irislatch.inference.bundle import (
    ATTACK_NET,
    FEAT_NET,
    GUARD,
    LOCATOR,
    MASK_NET,
    Bundle,
    BundleManifest,
    digests,
)
from irislatch.inference.check_inputs import check_inputs
from irislatch.vision.locate import GLANCE_SIZE, VIEW_SIZE
from irislatch_deploy.onnx_graph import Graph
from irislatch_trainer.networks.unets import STRIP_SHAPE, guard_maps, visible_iris
from irislatch_trainer.networks.weights import WEIGHTS, Weights, fingerprint

MATCH_NOTHING = Calibration((1e-15, 1e-2), (-1, -1), measured_down_to=1)


def export_bundle(run: Path, out: Path, progress: Progress) -> tuple[Bundle, float]:
    """Write the bundle. Returns it, and the largest difference of its outputs from torch's."""
    weights = Weights.load(run)
    held_out = sorted(run.glob("held-out-*.csv"))
    if not held_out:
        raise IrisError(f"{run} is not a training run: it lists no subjects to calibrate on")
    bundle, error = to_bundle(weights)

    # Scores come from the runtime itself, on the subjects that training set aside.
    encoder = Encoder(bundle)
    cameras = [score_set(encoder, read_manifest(each, "train"), progress) for each in held_out]
    bundle = bundle.with_calibration(fit_calibration(cameras))
    bundle.save(out)
    weights.save(out / WEIGHTS)
    return bundle, error


def to_bundle(weights: Weights) -> tuple[Bundle, float]:
    """The checked graphs, not yet calibrated."""
    eyes = check_inputs(STRIP_SHAPE, VIEW_SIZE, lambda strip: _visible(weights, strip))
    (views,) = _as_batches(eyes[LOCATOR])
    strips, visible = _as_batches(eyes[FEAT_NET])
    detail, shading = _as_batches(eyes[ATTACK_NET])
    surrounds = {"detail": detail, "shading": shading}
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
    if weights.guard is not None:
        graphs[GUARD] = (Graph(weights.guard, guard_maps), surrounds, "maps")
    if weights.attack_net is not None:
        graphs[ATTACK_NET] = (Graph(weights.attack_net, nn.Module.__call__), surrounds, "logits")
    networks = {}
    parameters = {}
    errors = []
    for name, (graph, inputs, output) in graphs.items():
        networks[name] = graph.to_onnx(inputs, output)
        parameters[name] = sum(each.numel() for each in graph.parameters())
        errors.append(graph.check(networks[name], inputs))
    architecture = weights.architecture
    manifest = BundleManifest(
        code=CodeFormat(
            _code_id(weights),
            architecture.code_shape,
            architecture.max_shift,
            architecture.full_overlap,
        ),
        strip_shape=STRIP_SHAPE,
        glance_size=GLANCE_SIZE,
        outline=architecture.outline,
        binarization=architecture.binarization,
        calibration=MATCH_NOTHING,
        parameters=parameters,
        sha256=digests(networks),
    )
    return Bundle(manifest, networks), max(errors)


def _as_batches(calls: list[tuple[np.ndarray, ...]]) -> list[Tensor]:
    """One batch for each of a network's inputs."""
    return [torch.from_numpy(np.array(images))[:, None] for images in zip(*calls, strict=True)]


def _visible(weights: Weights, strip: np.ndarray) -> np.ndarray:
    return visible_iris(weights.mask_net, torch.from_numpy(strip)[None, None])[0].numpy()


def _code_id(weights: Weights) -> str:
    """Stands for all that shapes a template's bits. The locator is free to improve under it."""
    architecture = weights.architecture
    networks = fingerprint(weights.mask_net), fingerprint(weights.feat_net)
    recipe = networks, STRIP_SHAPE, architecture.code_shape, vars(architecture.binarization)
    outline = (
        "" if architecture.outline == "circles" else architecture.outline
    )  # keeps the IDs of format 1
    return hashlib.sha256(f"{recipe!r}{outline}".encode()).hexdigest()[:16]

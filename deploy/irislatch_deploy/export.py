"""From a finished run to a bundle."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.progress import Progress
from torch import Tensor, nn

from irislatch.bench.calibrate import fit_calibration
from irislatch.bench.scores import score_all_pairs
from irislatch.calibration import Calibration
from irislatch.encoder import Encoder
from irislatch.inference.bundle import LOCATOR, UNINET, Bundle, BundleManifest, digests
from irislatch.manifest import read_manifest
from irislatch.synthetic.eyes import Shot, render_eye
from irislatch.template import CodeFormat
from irislatch.vision.locate import View, look
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import unwrap
from irislatch_deploy.onnx_graph import largest_error, to_onnx
from irislatch_trainer.networks import (
    FEATURE_SHAPE,
    FRAGILE_BAND,
    MAX_SHIFT,
    STRIP_SHAPE,
    FeatNet,
    LocatorNet,
    MaskNet,
    UniNet,
)
from irislatch_trainer.run import load_trained

MATCH_NOTHING = Calibration((1e-15, 1e-2), (-1, -1), measured_down_to=1)


class LocatorMaps(nn.Module):
    def __init__(self, locator: LocatorNet) -> None:
        super().__init__()
        self.locator = locator

    def forward(self, view: Tensor) -> tuple[Tensor]:
        return (self.locator(view).sigmoid(),)


def export_bundle(run: Path, progress: Progress) -> tuple[Bundle, float]:
    """The bundle, and the largest difference between its outputs and torch's."""
    locator = LocatorMaps(load_trained(run, "locator", LocatorNet())).eval()
    uninet = UniNet(
        load_trained(run, "mask-net", MaskNet()), load_trained(run, "feat-net", FeatNet())
    ).eval()
    views, strips = _check_inputs()
    networks = {
        LOCATOR: to_onnx(locator, views[0], ["view", "maps"]),
        UNINET: to_onnx(uninet, strips[0], ["strip", "features", "visible"]),
    }
    error = max(
        largest_error(networks[LOCATOR], locator, views),
        largest_error(networks[UNINET], uninet, strips),
    )
    manifest = BundleManifest(
        code=CodeFormat(_code_id(uninet), FEATURE_SHAPE, MAX_SHIFT),
        strip_shape=STRIP_SHAPE,
        fragile_band=FRAGILE_BAND,
        calibration=MATCH_NOTHING,
        sha256=digests(networks),
    )
    return _calibrated(Bundle(manifest, networks), run, progress), error


def _calibrated(bundle: Bundle, run: Path, progress: Progress) -> Bundle:
    """Scores come from the runtime itself, on the subjects that training set aside."""
    encoder = Encoder(bundle)
    cameras = [
        score_all_pairs(encoder, read_manifest(manifest, "train"), progress)
        for manifest in sorted(run.glob("held-out-*.csv"))
    ]
    calibration = fit_calibration(cameras, shifts=2 * MAX_SHIFT + 1)
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": calibration}))


def _check_inputs() -> tuple[list[np.ndarray], list[np.ndarray]]:
    views, strips = [], []
    for identity in range(8):
        image, boundaries, _ = render_eye(identity, Shot.random(identity, (320, 240)))
        frame = Pyramid(image)
        views += [look(frame, View.whole(frame)), look(frame, View.close_up(boundaries.iris))]
        strips.append(unwrap(frame, boundaries, STRIP_SHAPE) * np.float32(1 / 255))
    return views, strips


def _code_id(uninet: UniNet) -> str:
    """Of the weights and not of the file, which changes with torch's version and the precision."""
    digest = hashlib.sha256(repr((STRIP_SHAPE, FEATURE_SHAPE, MAX_SHIFT, FRAGILE_BAND)).encode())
    for weights in uninet.state_dict().values():
        digest.update(weights.numpy().tobytes())
    return digest.hexdigest()[:16]

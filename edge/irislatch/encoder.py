"""From an image to a template."""

import os
from typing import NamedTuple

import numpy as np

from irislatch.decision import DEFAULT_FMR
from irislatch.inference.bundle import NETWORKS, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.template import Template
from irislatch.vision.binarize import binarize
from irislatch.vision.circles import Boundaries
from irislatch.vision.images import ImageSource, read_gray
from irislatch.vision.locate import locate
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import Quality, assess, require_usable
from irislatch.vision.unwrap import unwrap

BundleSource = Bundle | str | os.PathLike[str]


class Stages(NamedTuple):
    """What each step made of one image."""

    image: np.ndarray
    boundaries: Boundaries
    strip: np.ndarray
    visible: np.ndarray  # the chance that a point of the strip is clear iris
    between_lids: np.ndarray  # the same, with lashes and glints left in
    features: np.ndarray
    template: Template
    quality: Quality


class Encoder:
    """Threads may share one encoder; `threads` is how many cores a single image may use."""

    def __init__(self, bundle: BundleSource = "default", *, threads: int = 1) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
        self._locator, self._mask_net, self._feat_net = (
            OnnxRunner(self.bundle.networks[name], threads) for name in NETWORKS
        )

    def encode(self, source: ImageSource, *, to_enroll: bool = False) -> Template:
        """Turn one eye image into a template, or raise CaptureRejected."""
        stages = self.inspect(source)
        require_usable(stages.quality, to_enroll=to_enroll)
        return stages.template

    def inspect(self, source: ImageSource) -> Stages:
        """Every stage's output, however poor. Raises CaptureRejected only if there is no eye."""
        manifest = self.bundle.manifest
        image = read_gray(source)
        frame = Pyramid(image)
        boundaries = locate(frame, self._locator).boundaries
        strip = unwrap(frame, boundaries, manifest.strip_shape)
        levels = to_levels(strip)
        masks = self._segment(levels)
        features = self._feat_net(levels, masks[0])
        template = binarize(features, masks[0], manifest.binarization, manifest.code)
        quality = assess(frame, boundaries, strip, masks[0], template)
        return Stages(image, boundaries, strip, masks[0], masks[-1], features, template, quality)

    def threshold(self, fmr: float = DEFAULT_FMR) -> float:
        """Distances at or below this match, at the given false match rate per comparison."""
        return self.bundle.manifest.calibration.threshold(fmr)

    def _segment(self, strip: np.ndarray) -> np.ndarray:
        return self._mask_net(strip)

"""The encoder on one core, whole and by stage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from irislatch.evaluation.speed.rig import TWELVE_MEGAPIXELS, Rig
from irislatch.evaluation.speed.timing import Timing
from irislatch.inference.bundle import FEAT_NET, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.synthetic.eyes import under_bands
from irislatch.vision.binarize import binarize
from irislatch.vision.guard import GuardMaps
from irislatch.vision.images import ImageSource, read_gray
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import assess
from irislatch.vision.unwrap import unwrap


def encoding(rig: Rig) -> Iterator[Timing]:
    encoder, manifest = rig.encoder, rig.encoder.bundle.manifest
    large = [cv2.resize(frame, TWELVE_MEGAPIXELS) for frame in rig.frames[:3]]
    small_jpegs, large_jpegs = list(map(_jpeg, rig.frames)), list(map(_jpeg, large))
    inputs: dict[str, Sequence[ImageSource]] = {
        "640x480 array": rig.frames,
        "640x480 JPEG": small_jpegs,
        "640x480 array, under bands": [under_bands(each, 0.15, 0.25) for each in rig.frames],
        "4000x3000 array": large,
        "4000x3000 JPEG": large_jpegs,
    }
    for what, sources in inputs.items():
        yield rig.timed(f"encode, {what}", [partial(encoder.inspect, each) for each in sources])
    yield rig.timed("beside: decoding it", [partial(read_gray, each) for each in large_jpegs])

    one, networks = encoder.inspect(rig.frames[0]), encoder.networks
    frame, strip = Pyramid(one.image), to_levels(one.strip)
    stages: dict[str, Callable[[], object]] = {
        "locate": lambda: encoder.find(Pyramid(one.image)),
        "unwrap": partial(unwrap, frame, one.boundaries, manifest.strip_shape),
        "MaskNet": partial(networks.mask_net, strip),
        "FeatNet": partial(networks.feat_net, strip, one.visible),
        "guard": partial(GuardMaps.of, frame, one.boundaries, networks.guard),
        "binarize": partial(
            binarize, one.features, one.visible, manifest.binarization, manifest.code
        ),
        "quality": partial(
            assess,
            frame,
            one.boundaries,
            one.strip,
            one.visible,
            one.template,
            interference=0,
            trusted=1,
            gaze=0,
            turn=0,
        ),
    }
    for name, call in stages.items():
        yield rig.timed(f"stage: {name}", [call])
    paper = OnnxRunner(Bundle.load("paper").graph(FEAT_NET), threads=1)
    yield rig.timed("beside: the paper's FeatNet alone", [partial(paper, strip)])
    yield rig.timed("Encoder.assess", [partial(encoder.assess, each) for each in rig.frames])


def _jpeg(frame: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", frame)[1].tobytes()

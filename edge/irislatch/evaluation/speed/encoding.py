"""The encoder on one core, whole and by stage."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files

import cv2
import numpy as np

from irislatch.evaluation.speed.benchmark import TWELVE_MEGAPIXELS, Benchmark
from irislatch.evaluation.speed.timing import Timing
from irislatch.inference.bundle import FEAT_NET, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch.synthetic.eyes import under_bands
from irislatch.vision.attacks import AttackScores
from irislatch.vision.binarize import binarize
from irislatch.vision.guard import GuardMaps
from irislatch.vision.images import ImageSource, read_gray
from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.quality import assess
from irislatch.vision.surround import Surround
from irislatch.vision.unwrap import unwrap

# The `paper` bundle's FeatNet merges its last layer to save time. This one enlarges, stacks and
# then convolves, as the paper does. tests/helpers/published_featnet.py writes it.
PUBLISHED_FEAT_NET = files(__package__) / "published_featnet.onnx"


def encoding(bench: Benchmark) -> Iterator[Timing]:
    encoder = bench.encoder
    manifest = bench.encoder.bundle.manifest
    large = [cv2.resize(frame, TWELVE_MEGAPIXELS) for frame in bench.frames[:3]]
    small_jpegs = [_jpeg(frame) for frame in bench.frames]
    large_jpegs = [_jpeg(frame) for frame in large]
    inputs: dict[str, Sequence[ImageSource]] = {
        "640x480 array": bench.frames,
        "640x480 JPEG": small_jpegs,
        "640x480 array, under bands": [under_bands(each, 0.15, 0.25) for each in bench.frames],
        "4000x3000 array": large,
        "4000x3000 JPEG": large_jpegs,
    }
    for what, sources in inputs.items():
        yield bench.timed(f"encode, {what}", [partial(encoder.inspect, each) for each in sources])
    yield bench.timed("beside: decoding it", [partial(read_gray, each) for each in large_jpegs])

    encoded = encoder.inspect(bench.frames[0])
    networks = encoder.networks
    frame = Pyramid(encoded.image)
    strip = to_levels(encoded.strip)
    stages: dict[str, Callable[[], object]] = {
        "locate": lambda: encoder.find(Pyramid(encoded.image)),
        "unwrap": partial(unwrap, frame, encoded.boundaries, manifest.strip_shape),
        "MaskNet": partial(networks.mask_net, strip),
        "FeatNet": partial(networks.feat_net, strip, encoded.visible),
        "guard": lambda: GuardMaps.of(Surround.of(frame, encoded.boundaries), networks.guard),
        "binarize": partial(
            binarize, encoded.features, encoded.visible, manifest.binarization, manifest.code
        ),
        "quality": partial(
            assess,
            frame,
            encoded.boundaries,
            encoded.strip,
            encoded.visible,
            encoded.template,
            interference=0,
            trusted=1,
            gaze=0,
            turn=0,
        ),
    }
    if attack_net := networks.attack_net:
        _, detail, shading = encoded.surround
        stages["attack checks, which encode leaves out"] = lambda: AttackScores.of(
            attack_net(detail, shading), frame, encoded.boundaries, has_pattern=False
        )
    for name, call in stages.items():
        yield bench.timed(f"stage: {name}", [call])
    paper = OnnxRunner(Bundle.load("paper").graph(FEAT_NET), threads=1)
    yield bench.timed("beside: the paper's FeatNet alone", [partial(paper, strip)])
    published = OnnxRunner(PUBLISHED_FEAT_NET.read_bytes(), threads=1)
    yield bench.timed("beside: the paper's FeatNet as published", [partial(published, strip)])
    yield bench.timed("Encoder.assess", [partial(encoder.assess, each) for each in bench.frames])


def _jpeg(frame: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", frame)[1].tobytes()

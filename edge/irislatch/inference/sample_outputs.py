"""What a MaskNet and a FeatNet make of a few rendered irises, to tell if two pairs are one."""

from functools import cache

import numpy as np

from irislatch.vision.maps import to_levels
from irislatch.vision.pyramid import Pyramid
from irislatch.vision.unwrap import unwrap

EYES = 3
TOLERANCE = 0.01  # of an output's spread


def sample_outputs(
    mask_net: bytes, feat_net: bytes, strip_shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The masks, and the features."""
    from irislatch.inference.onnx_runner import OnnxRunner

    run_mask_net = OnnxRunner(mask_net, threads=1)
    run_feat_net = OnnxRunner(feat_net, threads=1)
    strips = _strips(strip_shape)
    masks = [run_mask_net(strip) for strip in strips]
    features = [run_feat_net(strip, mask[0]) for strip, mask in zip(strips, masks, strict=True)]
    return np.array(masks), np.array(features)


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    allowed = TOLERANCE * first.std()
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=allowed)


@cache
def _strips(shape: tuple[int, int]) -> list[np.ndarray]:
    from irislatch.synthetic.eyes import Shot, render_eye

    eyes = (render_eye(identity, Shot.random(identity, (320, 240))) for identity in range(EYES))
    return [to_levels(unwrap(Pyramid(eye.image), eye.boundaries, shape)) for eye in eyes]

"""What `irislatch bench` compares the encoder with."""

import numpy as np
import torch

from irislatch.evaluation.speed.encoding import PUBLISHED_FEAT_NET
from irislatch.inference.bundle import FEAT_NET, Bundle
from irislatch.inference.onnx_runner import OnnxRunner
from irislatch_trainer.networks.paper import stretch_contrast


def test_the_published_featnet_gives_the_paper_bundles_features():
    strip = np.random.default_rng(0).uniform(0.1, 0.9, (64, 512)).astype(np.float32)
    stretched = stretch_contrast(torch.from_numpy(strip)[None, None])[0, 0].numpy()
    merged = OnnxRunner(Bundle.load("paper").graph(FEAT_NET), threads=1)(strip)
    published = OnnxRunner(PUBLISHED_FEAT_NET.read_bytes(), threads=1)(stretched)
    inside = np.s_[:, 4:-4, 4:-4]  # the two layouts pad the edges differently
    assert np.allclose(published[inside], merged[inside], atol=1e-4)
    assert merged.std() > 0.01

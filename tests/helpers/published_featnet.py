"""The `paper` bundle's FeatNet in its published layout, which `irislatch bench` times.

To write its file again, run `python -m helpers.published_featnet` in tests/.
"""

import torch
from torch import nn
from torch.nn import functional

from irislatch.evaluation.speed.encoding import PUBLISHED_FEAT_NET
from irislatch.inference.bundle import bundle_folder
from irislatch_trainer.networks.unets import STRIP_SHAPE
from irislatch_trainer.networks.weights import Weights


class PublishedFeatNet(nn.Module):
    """The network alone. It takes a strip whose contrast has already been stretched."""

    def __init__(self):
        super().__init__()
        self.layers = Weights.load(bundle_folder("paper")).feat_net

    def forward(self, strip):
        full = self.layers.conv1(strip).tanh()
        half = self.layers.conv2(functional.avg_pool2d(full, 2)).tanh()
        quarter = self.layers.conv3(functional.avg_pool2d(half, 2)).tanh()
        stacked = [
            full,
            functional.interpolate(half, scale_factor=2.0, mode="bilinear"),
            functional.interpolate(quarter, scale_factor=4.0, mode="bilinear"),
        ]
        return self.layers.conv4(torch.cat(stacked, dim=1))


if __name__ == "__main__":
    torch.onnx.export(
        PublishedFeatNet().eval(),
        (torch.zeros(1, 1, *STRIP_SHAPE),),
        str(PUBLISHED_FEAT_NET),
        input_names=["strip"],
        output_names=["features"],
        opset_version=17,
        dynamo=False,
    )

"""FeatNet and MaskNet as Zhao and Kumar published them (ICCV 2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from irislatch_trainer.networks.unets import STRIP_SHAPE, in_frame

FEATURE_WIDTHS = (16, 24, 32)
CLIPPED_PIXELS = round(0.05 * STRIP_SHAPE[0] * STRIP_SHAPE[1])


class PaperFeatNet(nn.Module):
    """Three tanh layers at three scales, enlarged, stacked and merged by a fourth convolution."""

    def __init__(self) -> None:
        super().__init__()
        first, second, third = FEATURE_WIDTHS
        self.conv1 = nn.Conv2d(1, first, (3, 7), padding=(1, 3), bias=False)
        self.conv2 = nn.Conv2d(first, second, (3, 5), padding=(1, 2), bias=False)
        self.conv3 = nn.Conv2d(second, third, 3, padding=1, bias=False)
        self.conv4 = nn.Conv2d(sum(FEATURE_WIDTHS), 1, 3, padding=1, bias=False)
        for weight in self.parameters():
            nn.init.xavier_uniform_(weight)
        # With no biases and an uncentered input, filters blind to brightness learn sooner.
        self.conv1.weight.data -= self.conv1.weight.data.mean((2, 3), keepdim=True)

    def scales(self, strip: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        full = self.conv1(stretch_contrast(strip)).tanh()
        half = self.conv2(functional.avg_pool2d(full, 2)).tanh()
        return full, half, self.conv3(functional.avg_pool2d(half, 2)).tanh()

    def forward(self, strip: Tensor, visible: Tensor) -> Tensor:
        full, half, quarter = self.scales(strip)
        weights = self.conv4.weight.split(FEATURE_WIDTHS, dim=1)
        return (
            functional.conv2d(full, weights[0], padding=1)
            + _enlarge_and_convolve(half, weights[1], 2)
            + _enlarge_and_convolve(quarter, weights[2], 4)
        )


class PaperMaskNet(nn.Module):
    """Four ReLU layers, whose last three each score the pixels. Gives the logit of iris."""

    def __init__(self) -> None:
        super().__init__()
        widths = (1, 16, 32, 64, 128)
        self.layers = nn.ModuleList(
            nn.Conv2d(widths[n], widths[n + 1], 3, padding=1) for n in range(4)
        )
        self.heads = nn.ModuleList(nn.Conv2d(width, 2, 1) for width in widths[2:])

    def forward(self, strip: Tensor) -> Tensor:
        maps = self.layers[0](stretch_contrast(strip)).relu()
        scale = 1
        scores = []
        for pool, layer, head in zip((2, 2, 4), self.layers[1:], self.heads, strict=True):
            maps = layer(functional.max_pool2d(maps, pool)).relu()
            scale = scale * pool
            # A two-class softmax sees only the difference of its scores.
            other, iris = head(maps).chunk(2, dim=1)
            scores.append(functional.interpolate(iris - other, scale_factor=scale, mode="bilinear"))
        return scores[0] + scores[1] + scores[2]


def stretch_contrast(strip: Tensor) -> Tensor:
    """Map the 5th and 95th percentiles to 0 and 1, and clip."""
    seen = in_frame(strip)
    pixels = (strip * seen + (1 - seen) * strip.mean((2, 3), keepdim=True)).flatten(2)
    low = -_upper_percentile(-pixels)
    high = _upper_percentile(pixels)
    return ((strip - low) / (high - low + 0.004)).clamp(0, 1)


def _upper_percentile(pixels: Tensor) -> Tensor:
    return pixels.topk(CLIPPED_PIXELS, sorted=False)[0].amin(2)[..., None, None]


def _enlarge_and_convolve(maps: Tensor, weight: Tensor, scale: int) -> Tensor:
    """Bilinear enlarging and then a 3x3 convolution, as one convolution at the small size.

    Both are linear, so this gives the published result on all but the outermost pixels, without
    ever holding the enlarged channels.
    """
    phase, cell, tap = torch.meshgrid(
        torch.arange(scale), torch.arange(-1, 2), torch.arange(-1, 2), indexing="ij"
    )
    share = (1 - ((phase + tap + 0.5) / scale - 0.5 - cell).abs()).clamp(min=0).to(weight)
    merged = torch.einsum("pai,qbj,cij->pqcab", share, share, weight[0]).flatten(0, 1)
    return functional.pixel_shuffle(functional.conv2d(maps, merged, padding=1), scale)

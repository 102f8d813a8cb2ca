"""The five networks. Each is small, and of layers that TensorRT and ONNX Runtime both run well."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from irislatch.vision.surround import IRIS_ROWS, SURROUND_SHAPE

STRIP_SHAPE = (64, 512)
MASK_SHAPE = (32, 256)
FEATURE_SHAPE = (2, 16, 128)
WRAP = 16  # strip columns repeated on each side, so that the seam has context


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = convolution(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.branch(maps)


class Context(nn.Module):
    """Adds what a wider view, and the whole ring, say of each place. Untrained, it adds nothing."""

    def __init__(self, width: int, coarse_width: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(
            convolution(width, coarse_width, stride=2), Residual(coarse_width)
        )
        self.near = nn.Conv2d(coarse_width, width, 1)
        self.whole = nn.Conv2d(coarse_width, width, 1)
        for parameter in (*self.near.parameters(), *self.whole.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor) -> Tensor:
        coarse = self.coarse(maps)
        context = self.near(coarse) + self.whole(functional.adaptive_avg_pool2d(coarse, 1))
        return maps + functional.interpolate(context, scale_factor=2.0)


class UNet(nn.Module):
    """Halves the size at each width, and enlarges again to a quarter of the input's size."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.bottom: nn.Module = nn.Identity()
        self.stem = convolution(inputs, widths[0], kernel=5, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(upper, lower, stride=2), Residual(lower))
            for upper, lower in pairwise(widths)
        )
        up_widths = list(pairwise(widths[:0:-1]))
        self.narrow = nn.ModuleList(nn.Conv2d(lower, upper, 1) for lower, upper in up_widths)
        self.up = nn.ModuleList(Residual(upper) for _, upper in up_widths)
        self.head = nn.Conv2d(widths[1], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        maps = self.stem(image)
        skips = []
        for down in self.down:
            maps = down(maps)
            skips.append(maps)
        maps = self.bottom(maps)
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps = up(skip + functional.interpolate(narrow(maps), scale_factor=2.0))
        return self.head(maps)


class LocatorNet(nn.Module):
    """From a view to logits, at half its size, of the pupil, the iris's disc and visible iris."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(1, (16, 32, 48, 64, 80), 3 * 4)

    def forward(self, view: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.unet(standardize(view, torch.ones_like(view))), 2)


class MaskNet(nn.Module):
    """From a strip to logits, at half its size, of clear iris and of iris between the lids."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(2, (16, 16, 32, 32), 2 * 4)

    def forward(self, strip: Tensor) -> Tensor:
        return functional.pixel_shuffle(run_on_ring(self.unet, strip, in_frame(strip)), 2)


class FeatNet(nn.Module):
    """From a strip and its mask to features whose sign is the code, and whose size is its trust."""

    def __init__(self, *, with_context: bool = False) -> None:
        super().__init__()
        self.unet = UNet(2, (16, 32, 48), 2 * FEATURE_SHAPE[0])
        if with_context:
            self.unet.bottom = Context(48, 64)

    def forward(self, strip: Tensor, visible: Tensor) -> Tensor:
        weight = functional.interpolate(visible, scale_factor=2.0)
        value, trust = run_on_ring(self.unet, strip, weight).chunk(2, dim=1)
        return 2 * value * trust.sigmoid()


class GuardNet(nn.Module):
    """From a surround to three maps of its iris, at an eighth of its size.

    One is the logit of the share of the detail there that is not the eye's own. The next is the
    cosine of the angle from there to the top of the eye. The mean of the last is the logit that
    the iris is an imitation: two eyes in one picture, or a pattern that keeps to the iris.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            convolution(2, 16, kernel=5, stride=2),
            convolution(16, 16, stride=2),
            Residual(16),
            convolution(16, 32, stride=2),
            Residual(32),
        )
        self.coarse = nn.Sequential(convolution(32, 48, stride=2), Residual(48))
        self.whole = nn.Sequential(nn.Conv2d(48, 48, 1), nn.ReLU(), nn.Conv2d(48, 32, 1))
        self.narrow = nn.Conv2d(48, 32, 1)
        self.up = Residual(32)
        self.head = nn.Conv2d(32, 3, 1)

    def forward(self, detail: Tensor, shading: Tensor) -> Tensor:
        fine = self.fine(wrapped(torch.cat([detail, shading], dim=1)))
        coarse = self.coarse(fine)
        # A pattern too faint to see in any one place still shows over the whole ring.
        context = self.narrow(coarse) + self.whole(functional.adaptive_avg_pool2d(coarse, 1))
        maps = self.head(self.up(fine + functional.interpolate(context, scale_factor=2.0)))
        return maps[..., IRIS_ROWS.start // 8 : IRIS_ROWS.stop // 8, WRAP // 8 : -WRAP // 8]


class AttackNet(nn.Module):
    """From a surround to four logits: a picture, a patterned lens, a blend, and other noise."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(2, 16, kernel=5, stride=2),
            convolution(16, 24, stride=2),
            Residual(24),
            convolution(24, 40, stride=2),
            Residual(40),
            convolution(40, 64, stride=2),
            Residual(64),
        )
        rows = SURROUND_SHAPE[0] // 16
        self.rings = nn.Sequential(nn.Conv2d(64, 64, (rows, 1)), nn.ReLU())
        self.head = nn.Sequential(nn.Conv2d(64, 64, 1), nn.ReLU(), nn.Conv2d(64, 4, 1))

    def forward(self, detail: Tensor, shading: Tensor) -> Tensor:
        columns = self.rings(self.body(torch.cat([detail, shading], dim=1)))
        return self.head(functional.adaptive_avg_pool2d(columns, 1))


def visible_iris(mask_net: nn.Module, strip: Tensor) -> Tensor:
    """MaskNet's probabilities, with nothing visible where the frame ended."""
    logits = mask_net(strip)
    return logits.sigmoid() * functional.avg_pool2d(
        in_frame(strip), STRIP_SHAPE[0] // int(logits.shape[2])
    )


def guard_maps(guard: nn.Module, detail: Tensor, shading: Tensor) -> Tensor:
    logits, upward, imitation = guard(detail, shading).chunk(3, dim=1)
    return torch.cat([logits.sigmoid(), upward, imitation], dim=1)


def in_frame(strip: Tensor) -> Tensor:
    """1 for every gray level above OFF_FRAME, else 0."""
    return (strip * 512).clamp(max=1)


def standardize(image: Tensor, weight: Tensor) -> Tensor:
    """Remove exposure and contrast as measured under `weight`, and fade the rest out."""
    total = weight.mean((2, 3), keepdim=True) + 1e-4
    centered = image - (image * weight).mean((2, 3), keepdim=True) / total
    spread = (centered.abs() * weight).mean((2, 3), keepdim=True) / total
    return (centered / (spread + 0.004)).clamp(-6, 6) * weight


def run_on_ring(unet: UNet, strip: Tensor, weight: Tensor) -> Tensor:
    """Run a U-Net on a strip as on a ring. One wide wrap is cheaper than one at every layer."""
    ring = torch.cat([standardize(strip, weight), weight], dim=1)
    return unet(wrapped(ring))[..., WRAP // 4 : -WRAP // 4]


def wrapped(ring: Tensor) -> Tensor:
    return torch.cat([ring[..., -WRAP:], ring, ring[..., :WRAP]], dim=3)

"""What the locator is asked to get right."""

import torch
from torch import Tensor
from torch.nn import functional


def _segmentation_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus Dice for each map, so that a small pupil counts like a large one."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    probability = logits.sigmoid()
    difference = ((probability - target) ** 2).sum((2, 3))
    dice = difference / ((probability**2 + target**2).sum((2, 3)) + 10)
    return 2 * entropy.mean((2, 3)) + dice


def locator_loss(logits: Tensor, target: Tensor, has_mask: Tensor) -> Tensor:
    """The maps, and the ellipses that the runtime will read from them."""
    per_map = _segmentation_loss(logits, target)
    maps = per_map[:, :2].sum(1) + has_mask * per_map[:, 2]
    near = functional.max_pool2d(target[:, :2], 7, stride=1, padding=3) > 0
    found = _ellipses(logits[:, :2].sigmoid() * near)
    true = _ellipses(target[:, :2])
    iris_radius = true[:, 1:, 2:3].clamp(min=8)
    ellipses = ((found - true).abs() / iris_radius).clamp(max=0.2).sum((1, 2))
    return (maps + ellipses).mean()


def _ellipses(discs: Tensor) -> Tensor:
    """In cells: the center, the radius, and about how far each stretch moves the outline."""
    steps = torch.arange(discs.shape[-1], device=discs.device) - (discs.shape[-1] - 1) / 2
    area = discs.sum((2, 3)) + 0.1
    radius = (area / torch.pi).sqrt()

    def mean(values: Tensor) -> Tensor:
        return (discs * values).sum((2, 3)) / area

    x, y = mean(steps), mean(steps[:, None])
    wide = mean(steps**2 - steps[:, None] ** 2) - x**2 + y**2
    slant = 2 * (mean(steps * steps[:, None]) - x * y)
    return torch.stack([x, y, radius, wide / (radius + 1), slant / (radius + 1)], dim=2)

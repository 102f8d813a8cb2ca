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
    """The maps, and the circles that the runtime will read from them."""
    per_map = _segmentation_loss(logits, target)
    maps = per_map[:, :2].sum(1) + has_mask * per_map[:, 2]
    near = functional.max_pool2d(target[:, :2], 7, stride=1, padding=3) > 0
    found, true = _circles(logits[:, :2].sigmoid() * near), _circles(target[:, :2])
    iris_radius = true[:, 1:, 2:].clamp(min=8)
    circles = ((found - true).abs() / iris_radius).clamp(max=0.2).sum((1, 2))
    return (maps + circles).mean()


def _circles(discs: Tensor) -> Tensor:
    steps = torch.arange(discs.shape[-1], device=discs.device) - (discs.shape[-1] - 1) / 2
    area = discs.sum((2, 3)) + 0.1
    x, y = ((discs.sum(axis) * steps).sum(2) / area for axis in (2, 3))
    return torch.stack([x, y, (area / torch.pi).sqrt()], dim=2)

"""What each network is asked to get right."""

import torch
from torch import Tensor
from torch.nn import functional

from irislatch.template import FULL_OVERLAP
from irislatch_trainer.networks import FRAGILE_BAND

SHARPNESS = 5  # of the soft bits' two steps
MARGIN = 0.08
HINGE_SLOPE = 24
IMPOSTOR_FOCUS = 100


def segmentation_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Cross-entropy plus Dice for each map, so that a small pupil counts like a large one."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    probability = logits.sigmoid()
    difference = ((probability - target) ** 2).sum((2, 3))
    dice = difference / ((probability**2 + target**2).sum((2, 3)) + 10)
    return 2 * entropy.mean((2, 3)) + dice


def locator_loss(logits: Tensor, target: Tensor, has_mask: Tensor) -> Tensor:
    """The maps, and the circles that the runtime will read from them."""
    per_map = segmentation_loss(logits, target)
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


def soft_template(features: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
    """The runtime's `binarize`, made smooth: bits from -1 to 1, and a mask from 0 to 1."""
    seen = (functional.adaptive_avg_pool2d(visible, features.shape[-2:]) > 0.5).float()
    row_mean = (features * seen).sum(3, keepdim=True) / seen.sum(3, keepdim=True).clamp(min=1)
    centered = features - row_mean
    one, zero = (
        seen * (SHARPNESS * (side - FRAGILE_BAND)).sigmoid() for side in (centered, -centered)
    )
    return one - zero, one + zero


def shifted_distances(bits: Tensor, mask: Tensor, max_shift: int) -> Tensor:
    """The matcher's distance between every two soft templates, each pair at its best shift."""

    def correlate(maps: Tensor) -> Tensor:
        shifted = [maps.roll(shift, -1).flatten(1) for shift in range(-max_shift, max_shift + 1)]
        return torch.stack(shifted) @ maps.flatten(1).T

    agreement, overlap = correlate(bits), correlate(mask).clamp(min=1)
    full = FULL_OVERLAP * bits[0].numel()
    return (0.5 - 0.5 * agreement / (overlap * overlap.clamp(min=full)).sqrt()).amin(0)


def triplet_loss(distances: Tensor, identities: Tensor) -> Tensor:
    """Every genuine pair against the batch's nearest impostors, whoever their anchor is.

    One threshold serves all users, so a pair must beat all impostors and not only its own.
    """
    pairs = torch.ones_like(distances, dtype=torch.bool).triu(1)
    same = identities[:, None] == identities
    nearest = -(-IMPOSTOR_FOCUS * distances[pairs & ~same]).logsumexp(0) / IMPOSTOR_FOCUS
    return functional.softplus(HINGE_SLOPE * (distances[pairs & same] - nearest + MARGIN)).mean()

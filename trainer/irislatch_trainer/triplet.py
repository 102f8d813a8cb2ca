"""Shifted, masked triplet losses. Maps are (batch, features, rows, columns)."""

import torch
from torch import Tensor
from torch.nn import functional

SHARPNESS = 5  # of the soft bits' two steps
MARGIN = 0.12
HINGE_SLOPE = 24
IMPOSTOR_FOCUS = 100
NEGATIVES_PER_PAIR = 5


def correlate(maps: Tensor, others: Tensor, max_shift: int) -> Tensor:
    """[shift, i, j]: the sum of maps[i], turned by that shift, times others[j]."""
    turned, fixed = (torch.fft.rfft(each.flatten(1, 2)).permute(2, 0, 1) for each in (maps, others))
    spectrum = turned.conj().contiguous() @ fixed.contiguous().transpose(1, 2)
    shifts = torch.arange(-max_shift, max_shift + 1, device=maps.device)
    return torch.fft.irfft(spectrum, maps.shape[-1], dim=0)[shifts]


def feature_distances(features: Tensor, mask: Tensor, max_shift: int) -> Tensor:
    """For every two maps, the least mean squared difference over the pixels that both show."""
    squares = correlate(mask * features**2, mask, max_shift)
    products = correlate(mask * features, mask * features, max_shift)
    overlap = correlate(mask, mask, max_shift)
    distances = (squares + squares.flip(0).transpose(1, 2) - 2 * products) / overlap.clamp(min=1)
    return distances.masked_fill(overlap < 0.5, 4).amin(0)  # no overlap is no likeness


def sample_triplets(eyes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Every genuine pair of the batch, each with five random images of other eyes."""
    same = eyes[:, None] == eyes
    anchors, positives = same.triu(1).nonzero().T
    negatives = torch.multinomial((~same[anchors]).float(), NEGATIVES_PER_PAIR, replacement=True)
    return anchors[:, None], positives[:, None], negatives


def extended_triplet_loss(
    distances: Tensor, triplets: tuple[Tensor, Tensor, Tensor], margin: float
) -> Tensor:
    """Zhao and Kumar's loss."""
    anchors, positives, negatives = triplets
    return (distances[anchors, positives] - distances[anchors, negatives] + margin).relu().mean()


def soft_template(features: Tensor, seen: Tensor, fragile_band: float) -> tuple[Tensor, Tensor]:
    """The runtime's `binarize`, made smooth: bits from -1 to 1, and a mask from 0 to 1."""
    row_mean = (features * seen).sum(3, keepdim=True) / seen.sum(3, keepdim=True).clamp(min=1)
    centered = features - row_mean
    one, zero = (
        seen * (SHARPNESS * (side - fragile_band)).sigmoid() for side in (centered, -centered)
    )
    return one - zero, one + zero


def code_distances(bits: Tensor, mask: Tensor, max_shift: int, full_overlap: int) -> Tensor:
    """The matcher's distance between every two soft templates."""
    agreement = correlate(bits, bits, max_shift)
    overlap = correlate(mask, mask, max_shift).clamp(min=1)
    return (0.5 - 0.5 * agreement / (overlap * overlap.clamp(min=full_overlap)).sqrt()).amin(0)


def nearest_impostor_loss(distances: Tensor, eyes: Tensor) -> Tensor:
    """Every genuine pair against the batch's nearest impostors, whoever their anchor is.

    One threshold serves all users, so a pair must beat all impostors and not only its own.
    """
    pairs = torch.ones_like(distances, dtype=torch.bool).triu(1)
    same = eyes[:, None] == eyes
    nearest = -(-IMPOSTOR_FOCUS * distances[pairs & ~same]).logsumexp(0) / IMPOSTOR_FOCUS
    return functional.softplus(HINGE_SLOPE * (distances[pairs & same] - nearest + MARGIN)).mean()

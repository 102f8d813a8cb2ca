"""Shifted, masked triplet losses. Maps are (batch, features, rows, columns)."""

import torch
from torch import Tensor
from torch.nn import functional

SHARPNESS = 5  # of the soft bits' two steps
MARGIN = 0.07
HINGE_SLOPE = 24
IMPOSTOR_FOCUS = 150
NEGATIVES_PER_PAIR = 5
SoftTemplates = tuple[Tensor, Tensor]  # bits and masks


def correlate(maps: Tensor, others: Tensor, max_shift: int) -> Tensor:
    """[shift, i, j]: the sum of maps[i], turned by that shift, times others[j]."""
    columns = maps.shape[-1]
    turned = torch.fft.rfft(maps.flatten(1, -2)).permute(2, 0, 1)
    fixed = torch.fft.rfft(others.flatten(1, -2)).permute(2, 0, 1)
    spectrum = turned.conj().contiguous() @ fixed.contiguous().transpose(1, 2)
    # So few shifts are wanted that a product with their waves beats an inverse transform.
    shifts = torch.arange(-max_shift, max_shift + 1, device=maps.device)
    units = torch.eye(len(spectrum), dtype=maps.dtype, device=maps.device)
    waves = torch.fft.irfft(torch.cat([units + 0j, units * 1j]), columns)[:, shifts]
    with torch.autocast(maps.device.type, enabled=False):
        return torch.tensordot(waves, torch.cat([spectrum.real, spectrum.imag]), dims=([0], [0]))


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


def soft_template(features: Tensor, seen: Tensor, fragile_band: float) -> SoftTemplates:
    """The runtime's `binarize`, made smooth: bits from -1 to 1, and a mask from 0 to 1."""
    row_mean = (features * seen).sum(3, keepdim=True) / seen.sum(3, keepdim=True).clamp(min=1)
    centered = features - row_mean
    negated = -centered
    one = seen * (SHARPNESS * (centered - fragile_band)).sigmoid()
    zero = seen * (SHARPNESS * (negated - fragile_band)).sigmoid()
    return one - zero, one + zero


def code_distances(
    templates: SoftTemplates, others: SoftTemplates, max_shift: int, full_overlap: int
) -> Tensor:
    """The matcher's distance from each of the templates to each of the others."""
    agreement = correlate(templates[0], others[0], max_shift)
    overlap = correlate(templates[1], others[1], max_shift).clamp(min=1)
    return (0.5 - 0.5 * agreement / (overlap * overlap.clamp(min=full_overlap)).sqrt()).amin(0)


def nearest_impostor_loss(distances: Tensor, eyes: Tensor, more_impostors: Tensor) -> Tensor:
    """Every genuine pair against the nearest impostors, whoever their anchor is.

    One threshold serves all users, so a pair must beat all impostors and not only its own.
    """
    pairs = torch.ones_like(distances, dtype=torch.bool).triu(1)
    same = eyes[:, None] == eyes
    impostors = torch.cat([distances[pairs & ~same], more_impostors])
    nearest = -(-IMPOSTOR_FOCUS * impostors).logsumexp(0) / IMPOSTOR_FOCUS
    return functional.softplus(HINGE_SLOPE * (distances[pairs & same] - nearest + MARGIN)).mean()

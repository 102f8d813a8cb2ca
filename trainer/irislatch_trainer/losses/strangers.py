"""The templates of the last few batches, kept as strangers for the next.

One batch has 3,000 pairs, and thresholds are set for one in a million. With these it has 80,000,
among which are the rare kinds of picture on which strangers look alike.
"""

import torch
from torch import Tensor, nn

from irislatch_trainer.losses.triplet import code_distances

KEPT = 960
NEAREST = 48  # kept templates that a batch is compared with again, for gradients
NO_EYE = -1
SAME_EYE_BELOW = 0.24  # a pair this near is one eye under two names


class RecentStrangers(nn.Module):
    """A module, so that checkpoints hold them."""

    bits: Tensor
    mask: Tensor
    eyes: Tensor

    def __init__(self, shape: tuple[int, int, int], max_shift: int, full_overlap: int) -> None:
        super().__init__()
        self._matching = max_shift, full_overlap
        flat = (KEPT, shape[0] * shape[1], shape[2])
        self.register_buffer("bits", torch.zeros(flat))
        self.register_buffer("mask", torch.zeros(flat))
        self.register_buffer("eyes", torch.full((KEPT,), NO_EYE))

    def forward(self, bits: Tensor, mask: Tensor, eyes: Tensor) -> Tensor:
        """Distances from these templates to the nearest strangers. They are then kept too."""
        bits = bits.flatten(1, 2)
        mask = mask.flatten(1, 2)
        with torch.no_grad():
            rough = code_distances((bits, mask), (self.bits, self.mask), *self._matching)
            is_stranger = (eyes[:, None] != self.eyes) & (rough > SAME_EYE_BELOW)
            near = rough.where(is_stranger, 1).amin(0).argsort(stable=True)[:NEAREST]
        others = self.bits[near], self.mask[near]
        distances = code_distances((bits, mask), others, *self._matching)[is_stranger[:, near]]
        self.bits = torch.cat([bits.detach(), self.bits])[:KEPT]
        self.mask = torch.cat([mask.detach(), self.mask])[:KEPT]
        self.eyes = torch.cat([eyes, self.eyes])[:KEPT]
        # Only one side of these pairs can move, so it moves for both.
        return 2 * distances - distances.detach()

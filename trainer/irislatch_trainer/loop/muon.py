"""Muon (Jordan and others, 2024): momentum, with every direction of a layer moved equally far.

torch's own takes no convolutions.
"""

import math

import torch
from torch import Tensor

MOMENTUM = 0.9
NARROWEST = 8  # channels; the first and last layers are left to AdamW
QUINTIC = 3.4445, -4.775, 2.0315  # applied five times, it takes every singular value near 1
ADAM_STEP = 0.3  # the root mean square of AdamW's steps, so that both can share a learning rate


class Muon(torch.optim.AdamW):
    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim == 4 and min(weight.shape[:2]) >= NARROWEST:
                    self._move(weight, group["lr"], group["weight_decay"])
                    weight.grad = None  # which AdamW skips
        super().step()

    def _move(self, weight: Tensor, rate: float, decay: float) -> None:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weight))
        nesterov = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
        direction = _orthogonal(nesterov.flatten(1))
        size = ADAM_STEP * math.sqrt(max(direction.shape))
        weight.mul_(1 - rate * decay).sub_(direction.view(weight.shape), alpha=rate * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = linear * matrix + (cubic * square + quintic * square @ square) @ matrix
    return matrix

"""The processes that torchrun started for one run, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from irislatch.core.errors import IrisError

PATIENCE = timedelta(hours=12)  # the others wait while the first unwraps every image


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """Only the first process writes files."""
        return self.rank == 0

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def average_gradients(self, network: nn.Module) -> None:
        if self.size > 1:
            gradients = [each.grad for each in network.parameters() if each.grad is not None]
            distributed.all_reduce(total := torch.cat([each.reshape(-1) for each in gradients]))
            parts = total.split([each.numel() for each in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view(gradient.shape) / self.size)

    def share_statistics(self, network: nn.Module) -> None:
        """Each process has its own batch statistics; all go on with the first one's."""
        for buffer in network.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, src=0)


@contextmanager
def joined(device: str) -> Iterator[Team]:
    chosen = _device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team(chosen)
        return
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise IrisError(f"The device must be auto, cpu or cuda, not {name!r}")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise IrisError("Cannot train on cuda: this build of torch sees no CUDA device")
    return torch.device(name)

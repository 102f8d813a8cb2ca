"""The processes that torchrun started for one run, or this one alone."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from irislatch.core.errors import IrisError

TIMEOUT = timedelta(hours=12)  # the others wait while the first unwraps every image
Loss = Callable[..., Tensor]


@dataclass(frozen=True)
class ProcessGroup:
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

    def data_parallel(self, network: nn.Module, loss_of: Loss) -> Loss:
        """The same loss, whose backward pass averages the network's gradients over the group."""
        if self.size == 1:
            return loss_of
        with warnings.catch_warnings():
            # Its successor needs torch 2.13.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            # A loss's memory of earlier batches is in buffers, and each process keeps its own.
            return DistributedDataParallel(_LossModule(network, loss_of), broadcast_buffers=False)

    def share_batch_statistics(self, network: nn.Module) -> None:
        """Each process has gathered its own; all go on with the first one's."""
        if self.size == 1:
            return
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                for statistic in layer.buffers():
                    distributed.broadcast(statistic, src=0)


class _LossModule(nn.Module):
    """DistributedDataParallel needs one forward call a step, and a loss may make several."""

    def __init__(self, network: nn.Module, loss_of: Loss) -> None:
        super().__init__()
        self.network = network
        self._loss_of = loss_of

    def forward(self, *batch: Tensor) -> Tensor:
        return self._loss_of(*batch)


@contextmanager
def join_process_group(device_name: str) -> Iterator[ProcessGroup]:
    device = _device(device_name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=TIMEOUT)
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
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

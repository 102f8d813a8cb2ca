"""A training run: its folder of checkpoints, and the loop that every stage shares."""

import json
import math
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from rich.progress import Progress
from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset

from irislatch.core.errors import IrisError
from irislatch.core.files import whole_file, whole_path
from irislatch_trainer.loop.muon import Muon
from irislatch_trainer.loop.process_group import Loss, ProcessGroup
from irislatch_trainer.recipes import Schedule

CHECKPOINT_SECONDS = 30
OPTIMIZERS = {"adamw": torch.optim.AdamW, "muon": Muon}
Item = TypeVar("Item")
DrawBatch = Callable[[np.random.Generator, int], tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Run:
    folder: Path
    seed: int
    group: ProcessGroup
    workers: int
    progress: Progress

    @property
    def device(self) -> torch.device:
        return self.group.device

    def start_or_resume(self, **origins: str | None) -> None:
        """Start in the folder, or make sure that what it holds is this same run."""
        ours = {"seed": self.seed, **origins}
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.group.is_first:
            for draft in self.folder.glob(".*.draft"):
                draft.unlink()  # left by a run that was killed
        record = self.cached("run.json", lambda path: path.write_text(json.dumps(ours)))
        if json.loads(record.read_text()) != ours:
            raise IrisError(
                f"{self.folder} holds a run with other data, recipe or seed; use a new folder"
            )

    def cached(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file of the run, written whole unless an earlier start already did."""
        path = self.folder / name
        if self.group.is_first and not path.exists():
            with whole_path(path) as draft:
                write(draft)
        self.group.wait()
        return path

    def track(self, items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
        return self.progress.track(items, total, description=description)

    def new(self, network: Callable[[], nn.Module]) -> nn.Module:
        torch.manual_seed(self.seed)
        return network()

    def fit(
        self,
        name: str,
        network: nn.Module,
        schedule: Schedule,
        draw: DrawBatch,
        loss_of: Loss,
    ) -> None:
        """Train `network` in place, from the stage's checkpoint if there is one."""
        network.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        network.requires_grad_(True)
        optimizer = OPTIMIZERS[schedule.optimizer](network.parameters(), weight_decay=0.03)
        checkpoint = self.folder / f"{name}.pt"
        start = 0
        if checkpoint.exists():
            start = self._load_checkpoint(checkpoint, schedule, network, optimizer)
        self.group.wait()  # or a slow process might read a checkpoint that is already newer
        loss_of = self.group.data_parallel(network, loss_of)

        stream = zlib.crc32(name.encode()) + self.group.rank
        batches = _Batches(draw, schedule.batch, [self.seed, stream])
        steps = range(start, schedule.steps)
        loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=self.workers)
        task = self.progress.add_task(name, total=schedule.steps, completed=start)
        saved_at = time.monotonic()
        losses = []
        is_mixed = has_fast_bfloat16(self.device)
        for step, batch in zip(steps, loader, strict=True):
            optimizer.param_groups[0]["lr"] = _learning_rate(schedule, step)
            torch.manual_seed(self.seed + step)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=is_mixed):
                loss = loss_of(*(part.to(self.device) for part in batch))
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0, error_if_nonfinite=True)
            optimizer.step()
            losses.append(loss.item())
            recent = np.mean(losses[-100:])
            self.progress.update(task, advance=1, description=f"{name}, loss {recent:.3f}")
            is_due = step == steps[-1] or time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if is_due and self.group.is_first:
                _save_checkpoint(checkpoint, step + 1, schedule, network, optimizer)
                saved_at = time.monotonic()
        self.group.share_batch_statistics(network)
        network.eval().requires_grad_(False)

    def _load_checkpoint(
        self, path: Path, schedule: Schedule, network: nn.Module, optimizer: Optimizer
    ) -> int:
        """Returns the number of steps already done."""
        saved = torch.load(path, self.device, weights_only=True)
        if saved["schedule"] != asdict(schedule):
            raise IrisError(f"{self.folder} holds a run of another recipe; use a new folder")
        network.load_state_dict(saved["weights"])
        optimizer.load_state_dict(saved["optimizer"])
        return saved["step"]


def _save_checkpoint(
    path: Path, steps_done: int, schedule: Schedule, network: nn.Module, optimizer: Optimizer
) -> None:
    state = {
        "step": steps_done,
        "schedule": asdict(schedule),
        "weights": network.state_dict(),
        "optimizer": optimizer.state_dict(),
    }
    with whole_file(path) as file:
        torch.save(state, file)


@dataclass
class _Batches(Dataset[tuple[np.ndarray, ...]]):
    """Batch n depends only on the seed and n, so a resumed run sees what an unbroken one would."""

    draw: DrawBatch
    size: int
    seed: list[int]

    def __getitem__(self, step: int) -> tuple[np.ndarray, ...]:
        return self.draw(np.random.default_rng([*self.seed, step]), self.size)


def has_fast_bfloat16(device: torch.device) -> bool:
    """From Ampere on. It has FP32's range, so gradients need no scaling."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def _learning_rate(schedule: Schedule, step: int) -> float:
    done = (step + 0.5) / schedule.steps
    return schedule.learning_rate * min(done / 0.03, (1 + math.cos(math.pi * done)) / 2)

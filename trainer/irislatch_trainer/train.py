"""The training run, stage by stage. Run it again and it goes on where it stopped."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress

from irislatch.errors import IrisError
from irislatch.manifest import Sample, read_manifest, write_manifest
from irislatch.synthetic.dataset import render_samples
from irislatch_trainer.cameras import hold_out
from irislatch_trainer.labels import as_locator, map_images, model_label, with_circles
from irislatch_trainer.losses import (
    locator_loss,
    segmentation_loss,
    shifted_distances,
    soft_template,
    triplet_loss,
)
from irislatch_trainer.networks import MAX_SHIFT, FeatNet, LocatorNet, MaskNet, UniNet
from irislatch_trainer.recipe import Recipe, Schedule
from irislatch_trainer.run import Run
from irislatch_trainer.strip_batches import EyeBatches, MaskBatches
from irislatch_trainer.strips import Strips, unwrap_camera
from irislatch_trainer.views import ViewBatches

FIRST_RENDERED_EYE = 1_000_000  # far from the small numbers that demos and tests use
SHOTS_PER_RENDERED_EYE = 3


def train(
    manifests: Sequence[Path],
    folder: Path,
    recipe: Recipe,
    progress: Progress,
    *,
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
) -> None:
    """Train all three networks on the manifests' training rows, and leave them in `folder`."""
    splits = [hold_out(read_manifest(manifest, "train"), manifest) for manifest in manifests]
    run = Run(folder.resolve(), seed, _device(device), workers, progress)
    run.claim(_digest([sample for split in splits for part in split for sample in part]))
    for number, (_, held_out) in enumerate(splits):
        run.cached(f"held-out-{number}.csv", partial(write_manifest, samples=held_out))
    cameras = [list(map_images(with_circles, kept)) for kept, _ in splits]
    cameras.append(_rendered_camera(run, recipe.rendered_eyes))

    locator = run.new(LocatorNet)
    labeled = [[sample for sample in samples if sample.boundaries] for samples in cameras]
    _fit_locator(run, "first-locator", locator, recipe.first_locator, labeled)
    for number, samples in enumerate(cameras):
        labeled[number] += _model_labeled(run, number, samples, locator, recipe.labels_per_camera)
    _fit_locator(run, "locator", locator, recipe.locator, labeled)

    strips = [unwrap_camera(run, number, each, locator) for number, each in enumerate(cameras)]
    mask_net = _fit_mask_net(run, recipe.mask_net, strips)
    _fit_feat_net(run, recipe.feat_net, strips, mask_net)


def _fit_locator(
    run: Run, name: str, locator: LocatorNet, schedule: Schedule, cameras: list[list[Sample]]
) -> None:
    def loss(views: torch.Tensor, *targets: torch.Tensor) -> torch.Tensor:
        return locator_loss(locator(views), *targets)

    locator.requires_grad_(True)
    run.fit(name, locator, schedule, ViewBatches([each for each in cameras if each]), loss)


def _fit_mask_net(run: Run, schedule: Schedule, cameras: list[Strips]) -> MaskNet:
    mask_net = run.new(MaskNet)

    def loss(strips: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return segmentation_loss(mask_net(strips), masks).mean()

    run.fit("mask-net", mask_net, schedule, MaskBatches(cameras), loss)
    return mask_net


def _fit_feat_net(run: Run, schedule: Schedule, cameras: list[Strips], mask_net: MaskNet) -> None:
    uninet = UniNet(mask_net, run.new(FeatNet))

    def loss(strips: torch.Tensor, identities: torch.Tensor) -> torch.Tensor:
        bits, mask = soft_template(*uninet(strips))
        return triplet_loss(shifted_distances(bits, mask, MAX_SHIFT), identities)

    run.fit("feat-net", uninet.feat_net, schedule, EyeBatches(cameras), loss)


def _rendered_camera(run: Run, eyes: int) -> list[Sample]:
    identities = range(FIRST_RENDERED_EYE, FIRST_RENDERED_EYE + eyes)
    samples = render_samples(run.folder / "rendered", identities, SHOTS_PER_RENDERED_EYE)
    tracked = run.track(samples, eyes * SHOTS_PER_RENDERED_EYE, "render eyes")
    manifest = run.cached("rendered.csv", partial(write_manifest, samples=tracked))
    return read_manifest(manifest, "train")


def _model_labeled(
    run: Run, number: int, samples: list[Sample], network: LocatorNet, limit: int
) -> list[Sample]:
    """Let the locator label a camera's other images, so that it can then learn from them."""
    unlabeled = [sample for sample in samples if not sample.boundaries]
    chosen = np.random.default_rng(run.seed).permutation(len(unlabeled))[:limit]
    masks, locator = run.folder / f"model-masks-{number}", as_locator(network, run.device)

    def label(index: int) -> Sample | None:
        return model_label(unlabeled[index], locator, masks / f"{index}.png")

    def write(path: Path) -> None:
        masks.mkdir(exist_ok=True)
        labels = run.track(map_images(label, chosen), len(chosen), f"label camera {number}")
        write_manifest(path, filter(None, labels))

    if not unlabeled:
        return []
    return read_manifest(
        run.cached(f"model-labels-{number}.csv", write), "train", may_be_empty=True
    )


def _digest(samples: list[Sample]) -> str:
    """Stands for the data. Finds a missing file now, rather than an hour into the run."""
    digest = hashlib.sha256()
    for sample in samples:
        for file in filter(None, (sample.path, sample.mask)):
            if not file.is_file():
                raise IrisError(f"Cannot read {file}: no such file")
        digest.update(repr((sample.path.name, sample.identity, sample.boundaries)).encode())
    return digest.hexdigest()


def _device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise IrisError(f"The device must be auto, cpu or cuda, not {name!r}")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise IrisError("Cannot train on cuda: this build of torch sees no CUDA device")
    return torch.device(name)

"""Train the locator on what is labeled, let it label the rest, and train it again."""

from pathlib import Path

import numpy as np
from torch import Tensor, nn

from irislatch.datasets.manifest import Sample, read_manifest, write_manifest
from irislatch_trainer.data.labels import as_locator, map_images, model_label, with_circles
from irislatch_trainer.data.views import ViewBatches
from irislatch_trainer.loop.run import Run
from irislatch_trainer.losses.locator import locator_loss
from irislatch_trainer.recipes import LocatorPlan

GLANCE_WEIGHT = 0.25


def train_locator(
    run: Run, plan: LocatorPlan, locator: nn.Module, cameras: list[list[Sample]]
) -> None:
    def loss(
        views: Tensor, targets: Tensor, has_mask: Tensor, glances: Tensor, *glance_targets: Tensor
    ) -> Tensor:
        locator.train()
        view_loss = locator_loss(locator(views).float(), targets, has_mask)
        # Glances use the views' batch statistics, as they will on the device.
        locator.eval()
        glance_loss = locator_loss(locator(glances).float(), *glance_targets)
        return view_loss + GLANCE_WEIGHT * glance_loss

    cameras = [list(map_images(with_circles, samples)) for samples in cameras]
    labeled = [[sample for sample in samples if sample.boundaries] for samples in cameras]
    if plan.first:
        views = ViewBatches(list(filter(None, labeled)))
        run.fit("first-locator", locator, plan.first, views, loss)
    for number, samples in enumerate(cameras):
        if unlabeled := [sample for sample in samples if not sample.boundaries]:
            labeled[number] += _model_labeled(
                run, number, unlabeled, locator, plan.labels_per_camera
            )
    run.fit("locator", locator, plan.second, ViewBatches(list(filter(None, labeled))), loss)


def _model_labeled(
    run: Run, number: int, unlabeled: list[Sample], network: nn.Module, limit: int
) -> list[Sample]:
    chosen = np.random.default_rng(run.seed).permutation(len(unlabeled))[:limit]
    masks = run.folder / f"model-masks-{number}"
    locator = as_locator(network, run.device)

    def label(index: int) -> Sample | None:
        return model_label(unlabeled[index], locator, masks / f"{index}.png")

    def write(path: Path) -> None:
        masks.mkdir(exist_ok=True)
        labels = run.track(map_images(label, chosen), len(chosen), f"label camera {number}")
        write_manifest(path, filter(None, labels))

    manifest = run.cached(f"model-labels-{number}.csv", write)
    return read_manifest(manifest, "train", may_be_empty=True)

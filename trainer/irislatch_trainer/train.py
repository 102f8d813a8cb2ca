"""The training run, stage by stage. Run it again and it goes on where it stopped."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress
from torch import Tensor, nn
from torch.nn import functional

from irislatch.core.errors import IrisError
from irislatch.datasets.manifest import Sample, live_only, read_manifest, write_manifest
from irislatch.datasets.rendered import render_samples
from irislatch.inference.bundle import bundle_folder
from irislatch_trainer.data.attack_examples import attack_example, attack_loss
from irislatch_trainer.data.cameras import hold_out
from irislatch_trainer.data.distant import distant_camera
from irislatch_trainer.data.guard_examples import guard_example, guard_loss
from irislatch_trainer.data.hard_eyes import odds_of_eyes
from irislatch_trainer.data.labels import as_locator
from irislatch_trainer.data.strip_batches import EyeBatches, MaskBatches
from irislatch_trainer.data.strips import Strips, Unwrapper
from irislatch_trainer.data.surround_batches import SurroundBatches
from irislatch_trainer.locator_stages import train_locator
from irislatch_trainer.loop.process_group import join_process_group
from irislatch_trainer.loop.run import Run
from irislatch_trainer.networks.architectures import ARCHITECTURES, WITH_CONTEXT
from irislatch_trainer.networks.unets import AttackNet, GuardNet, LocatorNet
from irislatch_trainer.networks.weights import WEIGHTS, Weights, fingerprint
from irislatch_trainer.recipes import Recipe, Schedule

FIRST_RENDERED_EYE = 1_000_000  # far from the small numbers that demos and tests use
SHOTS_PER_RENDERED_EYE = 3
DISTANT_EYES = 900


def train(
    manifests: Sequence[Path],
    folder: Path,
    recipe: Recipe,
    progress: Progress,
    *,
    base: str | Path = "default",
    seed: int = 0,
    device: str = "auto",
    workers: int = 1,
) -> None:
    """Train on the manifests' training rows. What the recipe leaves out comes from `base`."""
    with join_process_group(device) as group:
        _train(Run(folder.resolve(), seed, group, workers, progress), manifests, recipe, base)


def _train(run: Run, manifests: Sequence[Path], recipe: Recipe, base: str | Path) -> None:
    splits = [hold_out(live_only(read_manifest(each, "train")), each) for each in manifests]
    start = None if recipe.from_nothing else Weights.load(bundle_folder(base))
    run.start_or_resume(
        data=_digest([sample for split in splits for part in split for sample in part]),
        architecture=recipe.architecture,
        base=fingerprint(start.networks) if start else None,
    )
    for number, (_, held_out) in enumerate(splits):
        run.cached(f"held-out-{number}.csv", partial(write_manifest, samples=held_out))
    cameras = [_prefix_subjects(kept, number) for number, (kept, _) in enumerate(splits)]
    real = [sample for camera in cameras for sample in camera]
    if recipe.rendered_eyes:
        cameras.append(_rendered_camera(run, recipe.rendered_eyes))

    weights = _starting_weights(run, recipe, start)
    if recipe.locator:
        train_locator(run, recipe.locator, weights.locator, cameras)
    locator = as_locator(weights.locator, run.device)
    hardened = weights.architecture.hardened
    unwrapper = Unwrapper(run, locator, weights.architecture.outline)
    spoiled = []
    if hardened:
        spoiled = [unwrapper.spoiled(n, each) for n, each in enumerate(cameras)]
        for number, (_, held_out) in enumerate(splits):
            distant_camera(run, f"held-out-{number}-distant", held_out, locator, DISTANT_EYES)
        cameras.append(distant_camera(run, "distant", real, locator, DISTANT_EYES))
    strips = [unwrapper.camera(n, each) for n, each in enumerate(cameras) if each]
    if recipe.mask_net:
        _train_mask_net(run, recipe.mask_net, weights.mask_net, MaskBatches(strips, hardened))
    eyes = EyeBatches(strips, spoiled, hardened)
    _train_feat_net(run, "feat-net", recipe.feat_net, weights, eyes)
    if recipe.hard_eyes:
        eyes = replace(eyes, cameras=_favoring_hard_eyes(run, strips, weights))
        weights = _with_context(run, weights)
        _train_feat_net(run, "hard-eyes", recipe.hard_eyes, weights, eyes)
    if recipe.guard:
        guard = run.new(GuardNet) if weights.guard is None else weights.guard
        batches = SurroundBatches(strips, guard_example)
        _train_on_surrounds(run, "guard", recipe.guard, guard, batches, guard_loss)
        weights = replace(weights, guard=guard)
    if recipe.attack_net:
        attack_net = run.new(AttackNet) if weights.attack_net is None else weights.attack_net
        batches = SurroundBatches(strips, attack_example)
        _train_on_surrounds(run, "attack-net", recipe.attack_net, attack_net, batches, attack_loss)
        weights = replace(weights, attack_net=attack_net)
    run.cached(WEIGHTS, weights.save)


def _prefix_subjects(samples: list[Sample], camera: int) -> list[Sample]:
    """Two manifests may use one name for different people."""
    return [replace(sample, subject=f"{camera}/{sample.subject}") for sample in samples]


def _starting_weights(run: Run, recipe: Recipe, base: Weights | None) -> Weights:
    if recipe.architecture:
        architecture = ARCHITECTURES[recipe.architecture]
        locator = base.locator if base else run.new(LocatorNet)
        base = Weights(
            architecture, locator, run.new(architecture.mask_net), run.new(architecture.feat_net)
        )
    assert base is not None, "a recipe that trains the locator names its architecture"
    base.networks.to(run.device)
    return base


def _train_mask_net(
    run: Run, schedule: Schedule, mask_net: nn.Module, batches: MaskBatches
) -> None:
    def loss(strips: Tensor, masks: Tensor) -> Tensor:
        logits = mask_net(strips).float()
        target = functional.adaptive_avg_pool2d(masks[:, : logits.shape[1]], logits.shape[2:])
        return functional.binary_cross_entropy_with_logits(logits, target)

    run.fit("mask-net", mask_net, schedule, batches, loss)


def _train_feat_net(
    run: Run, stage: str, schedule: Schedule, weights: Weights, batches: EyeBatches
) -> None:
    loss_of = weights.architecture.loss(weights.architecture)

    def loss(strips: Tensor, eyes: Tensor) -> Tensor:
        return loss_of(*weights.features(strips), eyes)

    run.fit(stage, nn.ModuleList([weights.feat_net, loss_of]), schedule, batches, loss)


def _favoring_hard_eyes(run: Run, cameras: list[Strips], weights: Weights) -> list[Strips]:
    def write(path: Path) -> None:
        tracked = run.track(cameras, len(cameras), "find hard eyes")
        with path.open("wb") as file:
            np.savez(file, *(odds_of_eyes(camera, weights, run.device) for camera in tracked))

    with np.load(run.cached("hard-eyes.npz", write)) as saved:
        return [camera.favoring(odds) for camera, odds in zip(cameras, saved.values(), strict=True)]


def _with_context(run: Run, weights: Weights) -> Weights:
    """A larger FeatNet that starts out giving the same features."""
    feat_net = run.new(WITH_CONTEXT.feat_net)
    feat_net.load_state_dict(weights.feat_net.state_dict(), strict=False)
    return replace(weights, architecture=WITH_CONTEXT, feat_net=feat_net)


def _train_on_surrounds(
    run: Run,
    stage: str,
    schedule: Schedule,
    network: nn.Module,
    batches: SurroundBatches,
    loss_of: Callable[..., Tensor],
) -> None:
    def loss(detail: Tensor, shading: Tensor, *targets: Tensor) -> Tensor:
        return loss_of(network(detail, shading).float(), *targets)

    run.fit(stage, network, schedule, batches, loss)


def _rendered_camera(run: Run, eyes: int) -> list[Sample]:
    identities = range(FIRST_RENDERED_EYE, FIRST_RENDERED_EYE + eyes)
    samples = render_samples(run.folder / "rendered", identities, SHOTS_PER_RENDERED_EYE)
    tracked = run.track(samples, eyes * SHOTS_PER_RENDERED_EYE, "render eyes")
    manifest = run.cached("rendered.csv", partial(write_manifest, samples=tracked))
    return read_manifest(manifest, "train")


def _digest(samples: list[Sample]) -> str:
    """Stands for the data. Finds a missing file now, rather than an hour into the run."""
    digest = hashlib.sha256()
    for sample in samples:
        for file in filter(None, (sample.path, sample.mask)):
            if not file.is_file():
                raise IrisError(f"Cannot read {file}: no such file")
        digest.update(repr((sample.path.name, sample.identity, sample.boundaries)).encode())
    return digest.hexdigest()

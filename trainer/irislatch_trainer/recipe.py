"""How long each stage trains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int  # images; for FeatNet, eyes
    learning_rate: float


@dataclass(frozen=True)
class Recipe:
    rendered_eyes: int  # added to every run, as a camera of their own
    labels_per_camera: int  # at most this many images are model-labelled for the locator
    first_locator: Schedule
    locator: Schedule
    mask_net: Schedule
    feat_net: Schedule


RECIPES = {
    "default": Recipe(
        rendered_eyes=500,
        labels_per_camera=4000,
        first_locator=Schedule(3000, 32, 5e-3),
        locator=Schedule(6500, 32, 3e-3),
        mask_net=Schedule(2000, 24, 8e-3),
        feat_net=Schedule(7000, 24, 6e-3),
    ),
    # For checking a manifest and an installation. Its weights are not fit for use.
    "quick": Recipe(
        rendered_eyes=24,
        labels_per_camera=50,
        first_locator=Schedule(400, 16, 8e-3),
        locator=Schedule(200, 16, 3e-3),
        mask_net=Schedule(80, 8, 1e-2),
        feat_net=Schedule(60, 6, 8e-3),
    ),
}

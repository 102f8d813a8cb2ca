"""What a run trains, and for how long."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int  # images; for FeatNet, eyes
    learning_rate: float
    optimizer: Literal["adamw", "muon"] = "adamw"


@dataclass(frozen=True)
class LocatorPlan:
    first: Schedule | None  # on the images that come with labels
    labels_per_camera: int  # at most this many others are then model-labelled
    second: Schedule  # on both


@dataclass(frozen=True)
class Recipe:
    """Whatever is None comes from the bundle that the run starts from."""

    architecture: str | None
    rendered_eyes: int  # added as a camera of their own
    locator: LocatorPlan | None
    mask_net: Schedule | None
    feat_net: Schedule
    guard: Schedule | None = None
    attack_net: Schedule | None = None
    hard_eyes: Schedule | None = None  # FeatNet gains a wider view, and goes on with these most

    @property
    def from_nothing(self) -> bool:
        return bool(self.locator and self.locator.first)


DEFAULT = Recipe(
    architecture="elliptical",
    rendered_eyes=500,
    locator=LocatorPlan(Schedule(3000, 32, 5e-3), 4000, Schedule(6500, 32, 3e-3)),
    mask_net=Schedule(1500, 24, 6e-3, "muon"),
    feat_net=Schedule(5400, 24, 5e-3, "muon"),
    guard=Schedule(10000, 32, 5e-3, "muon"),
    attack_net=Schedule(12000, 32, 5e-3, "muon"),
    hard_eyes=Schedule(4800, 24, 3.5e-3, "muon"),
)

RECIPES = {
    "default": DEFAULT,
    # The same, but the locator starts from a bundle's. It makes the shipped default bundle.
    "retrain": replace(DEFAULT, locator=LocatorPlan(None, 3000, Schedule(4500, 32, 2.5e-3))),
    # The default, sized for one camera and a hundred or so people.
    "site": replace(
        DEFAULT,
        locator=LocatorPlan(Schedule(2400, 32, 5e-3), 4000, Schedule(2400, 32, 3e-3)),
        mask_net=Schedule(1200, 24, 6e-3, "muon"),
        feat_net=Schedule(1400, 24, 5e-3, "muon"),
        guard=Schedule(5000, 32, 5e-3, "muon"),
        attack_net=Schedule(6000, 32, 5e-3, "muon"),
        hard_eyes=None,
    ),
    "paper": Recipe(
        architecture="paper",
        rendered_eyes=0,
        locator=None,
        mask_net=Schedule(2000, 8, 2e-3),
        feat_net=Schedule(3000, 8, 3e-3),
    ),
    "fine-tune": Recipe(
        architecture=None,
        rendered_eyes=0,
        locator=None,
        mask_net=None,
        feat_net=Schedule(500, 12, 5e-4),
    ),
    "fine-tune-all": Recipe(
        architecture=None,
        rendered_eyes=500,
        locator=LocatorPlan(None, 4000, Schedule(3600, 32, 1.5e-3)),
        mask_net=Schedule(1200, 24, 3e-3),
        feat_net=Schedule(3200, 24, 3e-3),
        guard=Schedule(3000, 32, 2e-3, "muon"),
        attack_net=Schedule(3000, 32, 2e-3, "muon"),
    ),
    # For checking a manifest and an installation. Its weights are not fit for use.
    "quick": Recipe(
        architecture="elliptical",
        rendered_eyes=24,
        locator=LocatorPlan(Schedule(300, 16, 8e-3), 50, Schedule(100, 16, 3e-3)),
        mask_net=Schedule(80, 8, 1e-2),
        feat_net=Schedule(60, 6, 8e-3),
    ),
}
